// The subcommands, each in the file of its name. They print results, and return failures for main to print.
#pragma once

#include <trefoil/status.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/backends.h"
#include "cli/image.h"
#include "codegen/compile.h"

namespace trefoil::cli {

Status devices();

struct CheckArguments {
  std::string model;
  Target target;
};
Status check(const CheckArguments& arguments);

struct RunArguments {
  std::string model;
  Target target;
  std::vector<std::string> inputs;
  Normalization normalization;
  std::vector<std::string> taps;
  std::optional<std::string> output_dir;
  std::optional<std::string> labels;
};
Status run(const RunArguments& arguments);

struct BenchArguments {
  std::optional<std::string> model;
  Target target;
  int warmup = 2;
  int runs = 15;
  bool profile = false;
  bool json = false;
};
Status bench(const BenchArguments& arguments);

struct TuneArguments {
  std::string model;
  Target target;
  double seconds = 60;
  std::optional<std::string> output;
};
Status tune(const TuneArguments& arguments);

struct CompileArguments {
  std::string model;
  std::string folder;
  codegen::Options options;
  bool json = false;
};
Status compile(const CompileArguments& arguments);

}  // namespace trefoil::cli
