# Joins the files of the memory report's page into one string literal, page.inc.
set(page ${PROJECT_SOURCE_DIR}/src/format/page/page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}.html ${page}.css ${page}.js)
file(READ ${page}.html page_text)
file(READ ${page}.css PAGE_STYLE)
file(READ ${page}.js PAGE_SCRIPT)
string(CONFIGURE "${page_text}" page_text @ONLY)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/page.inc CONTENT "R\"page(@page_text@)page\"" @ONLY)
