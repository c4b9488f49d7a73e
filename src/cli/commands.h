// The subcommands, each in the file of its name. They print results, and return failures for main to print.
#pragma once

#include <trefoil/status.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/backends.h"
#include "cli/dataset.h"
#include "codegen/compile.h"

namespace trefoil::cli {

struct DevicesArguments {
  bool json = false;
};
Status devices(const DevicesArguments& arguments);

struct CheckArguments {
  std::string model;
  Target target;
  bool json = false;
};
Status check(const CheckArguments& arguments);

struct RunArguments {
  std::string model;
  Target target;
  std::vector<std::string> inputs;
  Preprocessing preprocessing;
  std::vector<std::string> taps;
  std::optional<std::string> output_dir;
  std::optional<std::string> labels;
  bool json = false;
};
Status run(const RunArguments& arguments);

struct BenchArguments {
  std::optional<std::string> model;
  Target target;
  int warmup = 2;
  int runs = 15;
  double seconds = 60;
  std::vector<std::string> only;
  bool profile = false;
  std::optional<std::string> trace;
  std::optional<std::string> html;
  std::vector<std::string> compare;  ///< two paths, or none
  bool json = false;
};
Status bench(const BenchArguments& arguments);

struct TuneArguments {
  std::string model;
  Target target;
  double seconds = 60;
  std::optional<std::string> output;
  bool json = false;
};
Status tune(const TuneArguments& arguments);

struct CompileArguments {
  std::string model;
  std::string folder;
  codegen::Options options;
  bool json = false;
};
Status compile(const CompileArguments& arguments);

struct QuantizeArguments {
  std::string model;
  std::string output;
  Target target;
  Data data;
  QuantizeOptions options;
  bool json = false;
};
Status quantize(const QuantizeArguments& arguments);

struct EvalArguments {
  std::string model;
  Target target;
  Data data;
  std::vector<std::string> labels;
  std::size_t k = 5;
  bool json = false;
};
Status eval(const EvalArguments& arguments);

struct DiffArguments {
  std::string model;
  std::optional<std::string> other;
  Target target;
  std::vector<Backend> backends;
  Data data;
  bool json = false;
};
Status diff(const DiffArguments& arguments);

}  // namespace trefoil::cli
