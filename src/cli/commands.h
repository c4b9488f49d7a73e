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

/// What every subcommand takes, though `devices` opens no model.
struct CommonArguments {
  Limits limits;
  std::vector<ShapeOption> shapes;
  bool json = false;
};

struct DevicesArguments : CommonArguments {
  bool checks_kernels = false;
};
Status devices(const DevicesArguments& arguments);

struct CheckArguments : CommonArguments {
  std::string model;
  Target target;
};
Status check(const CheckArguments& arguments);

/// What `run` and `bench` share.
struct ModelRunArguments : CommonArguments {
  Target target;
  std::vector<std::string> inputs;  ///< each is PATH or NAME=PATH
  Preprocessing preprocessing;
};

struct RunArguments : ModelRunArguments {
  std::string model;
  std::vector<std::string> taps;
  std::uint64_t seed = 0;
  std::optional<std::string> output_dir;
  std::optional<std::string> labels;
};
Status run(const RunArguments& arguments);

struct BenchArguments : ModelRunArguments {
  std::optional<std::string> model;
  int warmup = 2;
  int runs = 15;
  double seconds = 60;
  std::vector<std::string> only;
  bool profile = false;
  std::optional<std::string> trace;
  std::optional<std::string> html;
  std::vector<std::string> compare;  ///< two paths, or none
};
Status bench(const BenchArguments& arguments);

struct TuneArguments : CommonArguments {
  std::string model;
  Target target;
  double seconds = 60;
  std::optional<std::string> output;
};
Status tune(const TuneArguments& arguments);

struct CompileArguments : CommonArguments {
  std::string model;
  std::string folder;
  codegen::Options options;
};
Status compile(const CompileArguments& arguments);

struct QuantizeArguments : CommonArguments {
  std::string model;
  std::string output;
  Target target;
  Data data;
  QuantizeOptions options;
};
Status quantize(const QuantizeArguments& arguments);

struct EvalArguments : CommonArguments {
  std::string model;
  Target target;
  Data data;
  std::vector<std::string> labels;
  std::size_t k = 5;
};
Status eval(const EvalArguments& arguments);

struct DiffArguments : CommonArguments {
  std::string model;
  std::optional<std::string> other;
  Target target;
  std::vector<Backend> backends;
  Data data;
};
Status diff(const DiffArguments& arguments);

}  // namespace trefoil::cli
