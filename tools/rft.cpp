#include "rdbkit/cli/tools.h"

int main(int argc, char** argv) { return rdbkit::cli::run_rft({argv, argv + argc}); }
