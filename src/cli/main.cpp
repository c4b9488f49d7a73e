// The command line's grammar. This is the only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <map>

#include "cli/commands.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2 };

constexpr int kMaxThreads = 1024;
constexpr int kMaxRuns = 10'000'000;

void add_text(CLI::App& command, const char* name, const char* type, std::optional<std::string>& text,
              const char* help) {
  const auto keep = [&text](const std::string& value) { text = value; };
  command.add_option_function<std::string>(name, keep, help)->type_name(type);
}

void add_half(CLI::App& command, Target& target) {
  command.add_flag("--fp16", target.half_precision, "Run the float parts of the model in half precision");
}

void add_backend(CLI::App& command, Target& target) {
  const auto choose = [&target](const std::string& name) {
    target.is_automatic = name == "auto";
    for (const Backend backend : kBackends) {
      if (name == name_of(backend)) target.backend = backend;
    }
  };
  command
      .add_option_function<std::string>("--backend", choose,
                                        "Where to run (default cpu); auto times both and may split")
      ->check(CLI::IsMember({"reference", "cpu", "opencl", "auto"}));
  add_half(command, target);
  command.add_option("--on-cpu", target.on_cpu, "Nodes to keep off OpenCL: numbers, ranges, operators or names")
      ->type_name("NODE[,NODE...]")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_text(command, "--tuning", "FILE", target.tuning, "From `trefoil tune`, instead of the one in the cache folder");
}

void add_threads(CLI::App& command, Target& target) {
  command.add_option("--threads", target.threads, "CPU threads (default one per core)")
      ->check(CLI::Range(1, kMaxThreads));
}

void add_per_channel(CLI::App& command, const char* name, std::vector<float>& values, const char* help) {
  command.add_option(name, values, help)->type_name("X[,X...]")->delimiter(',')->allow_extra_args(false);
}

void add_shapes(CLI::App& command, std::vector<Shape>& shapes) {
  const auto keep = [&shapes](const std::vector<std::string>& lists) {
    for (const std::string& list : lists) {
      Shape& shape = shapes.emplace_back();
      for (const std::string& word : CLI::detail::split(list, ',')) {
        std::int32_t extent = 0;
        if (!CLI::detail::lexical_cast(word, extent)) throw CLI::ConversionError("--shape", list);
        shape.push_back(extent);
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--shape", keep,
                                                     "An input's shape, instead of the file's; one for each")
      ->type_name("N[,N...]")
      ->allow_extra_args(false);
}

const CLI::App& add_check(CLI::App& app, CheckArguments& arguments) {
  CLI::App& command = *app.add_subcommand("check", "Say whether each node of a model can run");
  command.add_option("MODEL", arguments.model, "A .tflite or .onnx file")->type_name("FILE")->required();
  add_backend(command, arguments.target);
  return command;
}

const CLI::App& add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command = *app.add_subcommand("run", "Run a model once");
  command.add_option("MODEL", arguments.model, "A .tflite or .onnx file")->type_name("FILE")->required();
  command.add_option("--input", arguments.inputs, "A .npy file or an image for each of the model's inputs, in order")
      ->type_name("FILE");
  add_backend(command, arguments.target);
  add_threads(command, arguments.target);
  command.add_option("--tap", arguments.taps, "Also output this tensor from inside the model; repeatable")
      ->type_name("TENSOR")
      ->allow_extra_args(false);
  add_text(command, "--output-dir", "DIR", arguments.output_dir, "Write 0.npy, 1.npy... here: outputs, then taps");
  add_text(command, "--labels", "FILE", arguments.labels, "Print the top classes, named by this file's lines");
  add_per_channel(command, "--mean", arguments.normalization.mean, "Images become (pixel - mean) * scale; default 0");
  add_per_channel(command, "--scale", arguments.normalization.scale, "See --mean; default 1/255");
  return command;
}

const CLI::App& add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time a model, or standard layers on every backend");
  add_text(command, "MODEL", "FILE", arguments.model, "A .tflite or .onnx file");
  add_backend(command, arguments.target);
  add_threads(command, arguments.target);
  command.add_option("--warmup", arguments.warmup, "Untimed runs")
      ->capture_default_str()
      ->check(CLI::Range(0, kMaxRuns));
  command.add_option("--runs", arguments.runs, "Timed runs")->capture_default_str()->check(CLI::Range(1, kMaxRuns));
  add_shapes(command, arguments.target.input_shapes);
  for (const char* option : {"--fp16", "--on-cpu", "--shape"}) command.get_option(option)->needs("MODEL");
  command.add_flag("--profile", arguments.profile, "Time each node")->needs("MODEL");
  command.add_flag("--json", arguments.json, "Print one JSON object");
  return command;
}

void add_target(CLI::App& command, codegen::Options& options) {
  std::map<std::string, const codegen::Target*> targets;
  for (const codegen::Target& target : codegen::kTargets) targets[target.name] = &target;
  const auto choose = [&options, targets](const std::string& name) { options.target = targets.at(name); };
  command.add_option_function<std::string>("--target", choose, "The core (default generic)")
      ->check(CLI::IsMember(targets));
}

const CLI::App& add_tune(CLI::App& app, TuneArguments& arguments) {
  CLI::App& command = *app.add_subcommand("tune", "Find the fastest OpenCL kernels for a model on this device");
  command.add_option("MODEL", arguments.model, "A .tflite or .onnx file")->type_name("FILE")->required();
  add_text(command, "-o,--output", "FILE", arguments.output,
           "The file to write or add to (default in the cache folder)");
  command.add_option("--seconds", arguments.seconds, "How long to search at most")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  add_half(command, arguments.target);
  add_shapes(command, arguments.target.input_shapes);
  return command;
}

const CLI::App& add_compile(CLI::App& app, CompileArguments& arguments) {
  CLI::App& command = *app.add_subcommand("compile", "Turn a model into C++ for a microcontroller");
  codegen::Options& options = arguments.options;
  command.add_option("MODEL", arguments.model, "A .tflite or .onnx file")->type_name("FILE")->required();
  command.add_option("-o,--output-dir", arguments.folder, "Where to write the sources")->type_name("DIR")->required();
  add_target(command, options);
  command.add_option("--name", options.name, "Begins the names of files and functions")->capture_default_str();
  command
      .add_option_function<std::int64_t>(
          "--max-ram", [&options](std::int64_t bytes) { options.max_ram = std::min<std::int64_t>(bytes, INT32_MAX); },
          "Overlap tensors and stream rows to fit the arena and state in this")
      ->type_name("BYTES")
      ->check(CLI::NonNegativeNumber);
  add_shapes(command, options.input_shapes);
  command.add_option("--tap", options.taps, "Also output this tensor from inside the model; repeatable")
      ->type_name("TENSOR")
      ->allow_extra_args(false);
  command.add_flag("--bf16", options.bfloat16, "Store the float parts of the model as bfloat16");
  command.add_option("--weights-section", options.weights_section, "A linker section for the weights")
      ->type_name("NAME");
  command.add_option("--arena-section", options.arena_section, "A linker section for the arena")->type_name("NAME");
  command.add_flag("--json", arguments.json, "Print one JSON object");
  return command;
}

ExitStatus execute(int argc, char** argv) {
  CLI::App app("Runs neural networks on the CPU and through OpenCL, and compiles them for microcontrollers.",
               "trefoil");
  app.set_version_flag("--version", "trefoil " TREFOIL_VERSION);
  app.require_subcommand(0, 1);

  CheckArguments check_arguments;
  RunArguments run_arguments;
  BenchArguments bench_arguments;
  TuneArguments tune_arguments;
  CompileArguments compile_arguments;
  const CLI::App& devices_command = *app.add_subcommand("devices", "List the backends and what they run on");
  const CLI::App& check_command = add_check(app, check_arguments);
  const CLI::App& run_command = add_run(app, run_arguments);
  const CLI::App& bench_command = add_bench(app, bench_arguments);
  const CLI::App& tune_command = add_tune(app, tune_arguments);
  const CLI::App& compile_command = add_compile(app, compile_arguments);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);  // prints the help or the version
    return kDone;
  } catch (const CLI::ParseError& error) {
    diagnose({error.what(), "\nRun with --help for usage."});
    return kWrongUsage;
  }

  Status status;
  if (devices_command.parsed()) {
    status = devices();
  } else if (check_command.parsed()) {
    status = check(check_arguments);
  } else if (run_command.parsed()) {
    status = run(run_arguments);
  } else if (bench_command.parsed()) {
    status = bench(bench_arguments);
  } else if (tune_command.parsed()) {
    status = tune(tune_arguments);
  } else if (compile_command.parsed()) {
    status = compile(compile_arguments);
  } else {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }

  if (status.ok()) status = flush_results();
  if (!status.ok()) diagnose({status.message()});
  return status.ok() ? kDone : kFailed;
}

}  // namespace
}  // namespace trefoil::cli

int main(int argc, char** argv) {
  try {
    return trefoil::cli::execute(argc, argv);
  } catch (const std::exception& error) {  // the standard library's, such as running out of memory
    std::fprintf(stderr, "trefoil: %s\n", error.what());
    return trefoil::cli::kFailed;
  }
}
