// The command line's grammar. This is the only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <map>
#include <memory>

#include "cli/commands.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2 };

constexpr int kMaxThreads = 1024;
// As many levels as surely fit the stack.
constexpr int kMaxNesting = 1000;
constexpr int kMaxRuns = 10'000'000;

void add_text(CLI::App& command, const char* name, const char* type, std::optional<std::string>& text,
              const char* help) {
  const auto keep = [&text](const std::string& value) { text = value; };
  command.add_option_function<std::string>(name, keep, help)->type_name(type);
}

CLI::Option* add_repeatable(CLI::App& command, const char* name, const char* type, std::vector<std::string>& texts,
                            const char* help) {
  return command.add_option(name, texts, help)->type_name(type)->allow_extra_args(false);
}

template <class T>
void add_choice(CLI::App& command, const char* name, T& choice, const std::map<std::string, T>& choices,
                const char* help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& each : choices) words.push_back(each.first);
  const std::function<void(const std::string&)> choose = [&choice, choices](const std::string& word) {
    choice = choices.at(word);
  };
  command.add_option_function(name, choose, help)->check(CLI::IsMember(words));
}

void add_model(CLI::App& command, std::string& model) {
  command.add_option("MODEL", model, "A .tflite or .onnx file")->type_name("FILE")->required();
}

void add_taps(CLI::App& command, std::vector<std::string>& taps) {
  add_repeatable(command, "--tap", "TENSOR", taps, "Also output this tensor from inside the model; repeatable");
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
  command.add_option("--threads", target.threads, "CPU threads (default one per fast core)")
      ->check(CLI::Range(1, kMaxThreads));
}

void add_per_channel(CLI::App& command, const char* name, std::vector<float>& values, const char* help) {
  command.add_option(name, values, help)->type_name("X[,X...]")->delimiter(',')->allow_extra_args(false);
}

void add_preprocessing(CLI::App& command, Preprocessing& preprocessing) {
  using Resize = Preprocessing::Resize;
  add_per_channel(command, "--mean", preprocessing.mean,
                  "Images become (pixel - mean) * scale; default the model's, or 0");
  add_per_channel(command, "--scale", preprocessing.scale, "See --mean; default the model's, or 1/255");
  add_choice(command, "--resize", preprocessing.resize,
             {{"stretch", Resize::Stretch}, {"crop", Resize::Crop}, {"pad", Resize::Pad}},
             "How an image gets the input's proportions (default stretch)");
  add_choice(command, "--channels", preprocessing.is_bgr, {{"rgb", false}, {"bgr", true}},
             "The order of colours that the model takes (default rgb)");
}

CLI::Option* add_data(CLI::App& command, const char* name, Data& data) {
  CLI::Option* paths = add_repeatable(command, name, "[NAME=]DATA", data.paths,
                                      "A folder of images or .npy files, or a .npy batch; one for each input");
  command.add_option("--limit", data.limit, "Use at most so many samples, spread evenly")
      ->check(CLI::Range(1, INT32_MAX));
  add_preprocessing(command, data.preprocessing);
  return paths;
}

void add_shapes(CLI::App& command, std::vector<ShapeOption>& shapes) {
  const auto keep = [&shapes](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      ShapeOption& option = shapes.emplace_back();
      std::string list = text;
      if (const std::size_t sign = text.rfind('='); sign != std::string::npos) {
        option.input = text.substr(0, sign);
        list = text.substr(sign + 1);
      }
      if (list.empty()) continue;  // a scalar
      for (const std::string& word : CLI::detail::split(list, ',')) {
        std::int32_t extent = 0;
        if (!CLI::detail::lexical_cast(word, extent)) throw CLI::ConversionError("--shape", text);
        option.shape.push_back(extent);
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--shape", keep, "An input's shape, instead of the file's; by name, or one for each input in order")
      ->type_name("[NAME=]N[,N...]")
      ->allow_extra_args(false);
}

CLI::App& add_devices(CLI::App& app, DevicesArguments& arguments) {
  CLI::App& command = *app.add_subcommand("devices", "List the backends and what they run on");
  command.add_flag("--check", arguments.checks_kernels, "Compare each specialised OpenCL kernel with the CPU");
  return command;
}

CLI::App& add_check(CLI::App& app, CheckArguments& arguments) {
  CLI::App& command = *app.add_subcommand("check", "Say whether each node of a model can run");
  add_model(command, arguments.model);
  add_backend(command, arguments.target);
  add_shapes(command, arguments.shapes);
  return command;
}

CLI::App& add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command = *app.add_subcommand("run", "Run a model once");
  add_model(command, arguments.model);
  command.add_option("--input", arguments.inputs, "A .npy file or an image for each input, by name or in order")
      ->type_name("[NAME=]FILE");
  add_backend(command, arguments.target);
  add_threads(command, arguments.target);
  add_shapes(command, arguments.shapes);
  add_taps(command, arguments.taps);
  command.add_option("--seed", arguments.seed, "For random operators: the same seed gives the same results")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
  add_text(command, "--output-dir", "DIR", arguments.output_dir, "Write 0.npy, 1.npy... here: outputs, then taps");
  add_text(command, "--labels", "FILE", arguments.labels, "Print the top classes, named by this file's lines");
  add_preprocessing(command, arguments.preprocessing);
  return command;
}

CLI::App& add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time a model, or with none report on this device");
  add_text(command, "MODEL", "FILE", arguments.model, "A .tflite or .onnx file");
  add_backend(command, arguments.target);
  add_threads(command, arguments.target);
  command.add_option("--warmup", arguments.warmup, "Untimed runs")
      ->capture_default_str()
      ->check(CLI::Range(0, kMaxRuns));
  command.add_option("--runs", arguments.runs, "Timed runs")->capture_default_str()->check(CLI::Range(1, kMaxRuns));
  add_shapes(command, arguments.shapes);
  add_repeatable(command, "--input", "[NAME=]FILE", arguments.inputs, "As for `run`, instead of random values");
  add_preprocessing(command, arguments.preprocessing);
  for (const char* option : {"--mean", "--scale", "--resize", "--channels"}) {
    command.get_option(option)->needs("--input");
  }
  command.add_flag("--profile", arguments.profile, "Time each node");
  add_text(command, "--trace", "FILE", arguments.trace, "Write each node's times as a trace for Perfetto");
  for (const char* option : {"--fp16", "--on-cpu", "--shape", "--input", "--profile", "--trace"}) {
    command.get_option(option)->needs("MODEL");
  }
  add_text(command, "--html", "FILE", arguments.html, "Write the report as one page with charts");
  command.add_option("--seconds", arguments.seconds, "About how long the device report may take")
      ->capture_default_str()
      ->check(CLI::PositiveNumber)
      ->excludes("MODEL");
  add_repeatable(command, "--only", "NAME[,NAME...]", arguments.only,
                 "Narrow the device report: layers, networks, or how their names start")
      ->delimiter(',')
      ->excludes("MODEL");
  CLI::Option* compare = command.add_option("--compare", arguments.compare, "Set two --json reports side by side");
  compare->type_name("FILE")->expected(2);
  for (const char* option :
       {"MODEL", "--backend", "--tuning", "--threads", "--warmup", "--runs", "--html", "--seconds", "--only"}) {
    compare->excludes(option);
  }
  return command;
}

void add_target(CLI::App& command, codegen::Options& options) {
  std::map<std::string, const codegen::Target*> targets;
  for (const codegen::Target& target : codegen::kTargets) targets[target.name] = &target;
  add_choice(command, "--target", options.target, targets, "The core (default generic)");
}

CLI::App& add_tune(CLI::App& app, TuneArguments& arguments) {
  CLI::App& command = *app.add_subcommand("tune", "Find the fastest OpenCL kernels for a model on this device");
  add_model(command, arguments.model);
  add_text(command, "-o,--output", "FILE", arguments.output,
           "The file to write or add to (default in the cache folder)");
  command.add_option("--seconds", arguments.seconds, "How long to search at most")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  add_half(command, arguments.target);
  add_shapes(command, arguments.shapes);
  return command;
}

CLI::App& add_compile(CLI::App& app, CompileArguments& arguments) {
  CLI::App& command = *app.add_subcommand("compile", "Turn a model into C++ for a microcontroller");
  codegen::Options& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("-o,--output-dir", arguments.folder, "Where to write the sources")->type_name("DIR")->required();
  add_target(command, options);
  command.add_option("--name", options.name, "Begins the names of files and functions")->capture_default_str();
  command
      .add_option_function<std::int64_t>(
          "--max-ram", [&options](std::int64_t bytes) { options.max_ram = std::min<std::int64_t>(bytes, INT32_MAX); },
          "Overlap tensors and stream rows to fit the arena and state in this, such as 12288 or 12K")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("BYTES")
      ->check(CLI::NonNegativeNumber);
  add_shapes(command, arguments.shapes);
  add_taps(command, options.taps);
  command.add_flag("--bf16", options.bfloat16, "Store the float parts of the model as bfloat16");
  command.add_option("--weights-section", options.weights_section, "A linker section for the weights")
      ->type_name("NAME");
  command.add_option("--arena-section", options.arena_section, "A linker section for the arena")->type_name("NAME");
  return command;
}

CLI::App& add_quantize(CLI::App& app, QuantizeArguments& arguments) {
  using Scheme = QuantizeOptions::Scheme;
  using Calibration = QuantizeOptions::Calibration;
  CLI::App& command = *app.add_subcommand("quantize", "Turn a float model into an integer .tflite file");
  QuantizeOptions& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("-o,--output", arguments.output, "The .tflite file to write")->type_name("FILE")->required();
  const CLI::Option* calibration = add_data(command, "--calibration", arguments.data);
  add_choice(command, "--scheme", options.scheme,
             {{"int8", Scheme::Int8},
              {"int16", Scheme::Int16},
              {"pow2-int8", Scheme::PowerOfTwoInt8},
              {"pow2-int16", Scheme::PowerOfTwoInt16},
              {"dynamic-int8", Scheme::DynamicInt8},
              {"int4", Scheme::Int4}},
             "The activations' type (default int8); the last two keep them float, and need no --calibration");
  const auto demand = [&options](double cosine) { options.min_cosine = cosine; };
  command.add_option_function<double>("--min-cosine", demand,
                                      "Widen layers until the outputs are this close to float, or fail; 0 widens none");
  add_choice(
      command, "--method", options.calibration,
      {{"minmax", Calibration::MinMax}, {"percentile", Calibration::Percentile}, {"kl", Calibration::KullbackLeibler}},
      "How 8-bit ranges are chosen (default minmax)");
  const CLI::Option* percentile =
      command.add_option("--percentile", options.percentile, "Implies --method percentile")->capture_default_str();
  command.callback([&command, &options, calibration, percentile] {
    if (calibration->empty() && (needs_calibration(options.scheme) || options.min_cosine.value_or(0) > 0)) {
      throw CLI::RequiredError("--calibration");
    }
    if (percentile->empty() || options.calibration == Calibration::Percentile) return;
    if (command.count("--method") > 0) throw CLI::ValidationError("--percentile", "needs --method percentile");
    options.calibration = Calibration::Percentile;
  });
  command.add_flag_callback(
      "--no-bias-correction", [&options] { options.correct_biases = false; }, "Leave the biases as they are");
  add_repeatable(command, "--keep-int16", "LAYER", options.keep_int16, "By name, pattern or operator; repeatable");
  add_repeatable(command, "--keep-dynamic", "LAYER", options.keep_dynamic, "Likewise, as float with int8 weights");
  add_repeatable(command, "--keep-float", "LAYER", options.keep_float, "Likewise");
  command.add_flag("--float-io", options.float_ports, "Keep the inputs and outputs float32");
  add_shapes(command, arguments.shapes);
  add_threads(command, arguments.target);
  return command;
}

CLI::App& add_eval(CLI::App& app, EvalArguments& arguments) {
  CLI::App& command = *app.add_subcommand("eval", "Measure a classifier's accuracy");
  add_model(command, arguments.model);
  add_data(command, "--data", arguments.data)->required();
  add_repeatable(command, "--labels", "FILE", arguments.labels,
                 "Text with the classes' names, or a .npy file with each sample's class; or one of each");
  command.add_option("--top-k", arguments.k, "Also count a class among so many best")
      ->capture_default_str()
      ->check(CLI::Range(1, INT32_MAX));
  add_backend(command, arguments.target);
  add_shapes(command, arguments.shapes);
  add_threads(command, arguments.target);
  return command;
}

CLI::App& add_diff(CLI::App& app, DiffArguments& arguments) {
  CLI::App& command = *app.add_subcommand("diff", "Compare two backends, or two forms of a model, layer by layer");
  add_model(command, arguments.model);
  add_text(command, "OTHER", "FILE", arguments.other, "Such as its quantised form");
  add_data(command, "--data,--input", arguments.data);
  const auto choose = [&arguments](const std::vector<std::string>& names) {
    if (names.size() > 2) throw CLI::ValidationError("--backend", "takes one or two");
    for (const std::string& name : names) {
      for (const Backend backend : kBackends) {
        if (name == name_of(backend)) arguments.backends.push_back(backend);
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--backend", choose,
                                                     "A,B or only B (default reference,cpu; for two models cpu)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"reference", "cpu", "opencl"}));
  command.add_flag("--fp16", arguments.target.half_precision, "Run the second side in half precision");
  add_shapes(command, arguments.shapes);
  add_threads(command, arguments.target);
  return command;
}

void add_limits(CLI::App& command, Limits& limits) {
  const auto add = [&](const char* name, auto& limit, const char* help) {
    return command.add_option(name, limit, help)
        ->group("Refuse a model with more")
        ->capture_default_str()
        ->check(CLI::NonNegativeNumber);
  };
  add("--max-tensor-bytes", limits.tensor_bytes, "Bytes in one tensor");
  add("--max-total-bytes", limits.total_bytes, "Bytes of arena, weights and graph");
  add("--max-nodes", limits.nodes, "Nodes");
  add("--max-nesting", limits.nesting, "Levels of graphs inside graphs")->check(CLI::Range(0, kMaxNesting));
  add("--max-iterations", limits.iterations, "Iterations of all loops in one run");
}

struct Command {
  const CLI::App* grammar;
  std::function<Status()> execute;
};

template <class Arguments>
Command add_command(CLI::App& app, CLI::App& (*add)(CLI::App&, Arguments&), Status (*execute)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = add(app, *arguments);
  command.add_flag("--json", arguments->json, "Print one JSON object");
  if (command.get_option_no_throw("MODEL") != nullptr) add_limits(command, arguments->limits);
  return {&command, [arguments, execute] { return execute(*arguments); }};
}

ExitStatus execute(int argc, char** argv) {
  CLI::App app("Runs neural networks on the CPU and through OpenCL, quantises them, and compiles them for firmware.",
               "trefoil");
  app.set_version_flag("--version", "trefoil " TREFOIL_VERSION);
  app.require_subcommand(0, 1);

  const std::vector<Command> commands{add_command(app, add_devices, devices),   add_command(app, add_check, check),
                                      add_command(app, add_run, run),           add_command(app, add_bench, bench),
                                      add_command(app, add_tune, tune),         add_command(app, add_compile, compile),
                                      add_command(app, add_quantize, quantize), add_command(app, add_eval, eval),
                                      add_command(app, add_diff, diff)};

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);  // prints the help or the version
    return kDone;
  } catch (const CLI::ParseError& error) {
    diagnose({error.what(), "\nRun with --help for usage."});
    return kWrongUsage;
  }

  const auto chosen =
      std::find_if(commands.begin(), commands.end(), [](const Command& command) { return command.grammar->parsed(); });
  if (chosen == commands.end()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }

  Status status = chosen->execute();
  if (status.ok()) status = flush_results();
  if (!status.ok()) diagnose({status.message()});
  return status.ok() ? kDone : kFailed;
}

}  // namespace
}  // namespace trefoil::cli

int main(int argc, char** argv) {
  try {
    return trefoil::cli::execute(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("trefoil: out of memory\n", stderr);
    return trefoil::cli::kFailed;
  } catch (const std::exception& error) {  // the standard library's
    std::fprintf(stderr, "trefoil: %s\n", error.what());
    return trefoil::cli::kFailed;
  }
}
