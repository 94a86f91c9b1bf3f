#pragma once

#include <span>

/// Each tool, from its command line (the program's name first) to its exit code.
namespace rdbkit::cli {

int run_rct(std::span<const char* const> words);
int run_rdt(std::span<const char* const> words);
int run_rmt(std::span<const char* const> words);
int run_rst(std::span<const char* const> words);
int run_ret(std::span<const char* const> words);
int run_rft(std::span<const char* const> words);
int run_rvt(std::span<const char* const> words);

}  // namespace rdbkit::cli
