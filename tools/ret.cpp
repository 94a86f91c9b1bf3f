#include "rdbkit/cli/tools.h"

int main(int argc, char** argv) { return rdbkit::cli::run_ret({argv, argv + argc}); }
