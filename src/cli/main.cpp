// The command line's grammar. Only this file and usage.cpp include CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <map>
#include <memory>

#include "cli/advice.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "cli/usage.h"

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

/// The help shows the value that `count` has now as its default.
template <class Integer>
CLI::Option* add_count(CLI::App& command, const char* name, Integer& count, std::uint64_t least, std::uint64_t most,
                       const char* help) {
  return command.add_option(name, count, help)->type_name("N")->capture_default_str()->check(whole_number(least, most));
}

CLI::Option* add_seconds(CLI::App& command, double& seconds, const char* help) {
  return command.add_option("--seconds", seconds, help)
      ->type_name("N")
      ->capture_default_str()
      ->check(positive_number());
}

/// The help shows the value that `choice` has now as its default.
template <class T>
void add_choice(CLI::App& command, const char* name, T& choice, const std::map<std::string, T>& choices,
                const char* help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& each : choices) words.push_back(each.first);
  const std::function<void(const std::string&)> choose = [&choice, choices](const std::string& word) {
    choice = choices.at(word);
  };
  CLI::Option* option = limit_to(command.add_option_function(name, choose, help), words);
  for (const auto& [word, value] : choices) {
    if (value == choice) option->default_str(word);
  }
}

void add_model(CLI::App& command, std::string& model) {
  command.add_option("MODEL", model, "A .tflite or .onnx file.")->type_name("FILE")->required();
}

void add_taps(CLI::App& command, std::vector<std::string>& taps) {
  add_repeatable(command, "--tap", "TENSOR", taps,
                 "Also output this tensor from inside the model. Repeat it for several.");
}

void add_half(CLI::App& command, Target& target) {
  command.add_flag("--fp16", target.half_precision, "Run the float parts of the model in half precision.");
}

void add_backend(CLI::App& command, Target& target) {
  const auto choose = [&target](const std::string& name) {
    target.is_automatic = name == "auto";
    for (const Backend backend : kBackends) {
      if (name == name_of(backend)) target.backend = backend;
    }
  };
  const char* help = "Where to run. With auto, the CPU, OpenCL and a mix of them are timed, and the fastest is used.";
  limit_to(command.add_option_function<std::string>("--backend", choose, help), {"cpu", "opencl", "auto", "reference"})
      ->default_str("cpu");
  add_half(command, target);
  command
      .add_option("--on-cpu", target.on_cpu,
                  "Keep these nodes off OpenCL. Give numbers, ranges such as 3-7, operators or names, with commas "
                  "between them.")
      ->type_name("NODES")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_text(command, "--tuning", "FILE", target.tuning,
           "Use this file from `trefoil tune` instead of the one in the cache folder.");
}

void add_threads(CLI::App& command, Target& target) {
  add_count(command, "--threads", target.threads, 1, kMaxThreads, "How many CPU threads to use.")
      ->default_str("one for each fast core");
}

void add_per_channel(CLI::App& command, const char* name, std::vector<float>& values, const char* help) {
  command.add_option(name, values, help)
      ->type_name("NUMBERS")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(real_number());
}

void add_preprocessing(CLI::App& command, Preprocessing& preprocessing) {
  using Resize = Preprocessing::Resize;
  add_per_channel(command, "--mean", preprocessing.mean,
                  "An image becomes (pixel - mean) * scale. Give one number, or one for each channel with commas "
                  "between them. The default is the model's own, or else 0.");
  add_per_channel(command, "--scale", preprocessing.scale,
                  "See --mean. The default is the model's own, or else 1/255.");
  add_choice(command, "--resize", preprocessing.resize,
             {{"stretch", Resize::Stretch}, {"crop", Resize::Crop}, {"pad", Resize::Pad}},
             "How an image gets the input's proportions.");
  add_choice(command, "--channels", preprocessing.is_bgr, {{"rgb", false}, {"bgr", true}},
             "The order of colours that the model takes.");
}

CLI::Option* add_data(CLI::App& command, const char* name, Data& data) {
  CLI::Option* paths = add_repeatable(command, name, "PATH", data.paths,
                                      "The samples: a folder of images or .npy files, or one .npy file with a batch. "
                                      "Give one for each of the model's inputs, in order or as NAME=PATH.");
  add_count(command, "--limit", data.limit, 1, INT32_MAX, "Use at most this many samples, spread evenly.")
      ->default_str("all of them");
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
        if (!CLI::detail::lexical_cast(word, extent)) {
          throw CLI::ValidationError(
              "--shape", "expected whole numbers with commas between them, such as 1,224,224,3; got '" + text + "'");
        }
        option.shape.push_back(extent);
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--shape", keep,
          "An input's shape, such as 1,224,224,3. Give one for each input in order, or only some as NAME=SHAPE.")
      ->type_name("SHAPE")
      ->allow_extra_args(false);
}

CLI::App& add_devices(CLI::App& app, DevicesArguments& arguments) {
  CLI::App& command = *app.add_subcommand("devices", "List the backends and the devices that they run on.");
  command.footer("trefoil devices");
  command.add_flag("--check", arguments.checks_kernels, "Compare each specialised OpenCL kernel with the reference.");
  return command;
}

CLI::App& add_check(CLI::App& app, CheckArguments& arguments) {
  CLI::App& command = *app.add_subcommand("check", "Say whether a model can run, and if not, why.");
  command.footer("trefoil check model.onnx");
  add_model(command, arguments.model);
  add_backend(command, arguments.target);
  add_shapes(command, arguments.shapes);
  return command;
}

CLI::App& add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command = *app.add_subcommand("run", "Run a model once.");
  command.footer("trefoil run model.tflite --input photo.jpg --labels labels.txt");
  add_model(command, arguments.model);
  command
      .add_option("--input", arguments.inputs,
                  "A .npy file or an image. Give one for each of the model's inputs, in order or as NAME=FILE.")
      ->type_name("FILE");
  add_backend(command, arguments.target);
  add_threads(command, arguments.target);
  add_shapes(command, arguments.shapes);
  add_taps(command, arguments.taps);
  add_count(command, "--seed", arguments.seed, 0, UINT64_MAX, "The seed of the model's random operators.");
  add_text(command, "--output-dir", "DIR", arguments.output_dir,
           "Write the outputs, and then the taps, to this folder as 0.npy, 1.npy and so on.");
  add_text(command, "--labels", "FILE", arguments.labels,
           "Print the five best classes. The file has the name of one class on each line.");
  add_preprocessing(command, arguments.preprocessing);
  return command;
}

CLI::App& add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time a model, or without one, report how fast this device is.");
  command.footer("trefoil bench model.tflite --profile");
  add_text(command, "MODEL", "FILE", arguments.model, "A .tflite or .onnx file.");
  add_backend(command, arguments.target);
  add_threads(command, arguments.target);
  command.get_option("--backend")->default_str("cpu for a model, and every backend for the device report");
  add_count(command, "--warmup", arguments.warmup, 0, kMaxRuns, "How many runs to make before timing starts.");
  add_count(command, "--runs", arguments.runs, 1, kMaxRuns, "How many runs to time.");
  add_shapes(command, arguments.shapes);
  add_repeatable(command, "--input", "FILE", arguments.inputs,
                 "Use this file, as `trefoil run` does, instead of random values.");
  add_preprocessing(command, arguments.preprocessing);
  for (const char* option : {"--mean", "--scale", "--resize", "--channels"}) {
    command.get_option(option)->needs("--input");
  }
  command.add_flag("--profile", arguments.profile, "Show the time of each operator and each layer.");
  add_text(command, "--trace", "FILE", arguments.trace, "Write each layer's times as a trace for Perfetto.");
  for (const char* option : {"--fp16", "--on-cpu", "--shape", "--input", "--profile", "--trace"}) {
    command.get_option(option)->needs("MODEL");
  }
  add_text(command, "--html", "FILE", arguments.html, "Write the report as one web page with charts.");
  add_seconds(command, arguments.seconds, "About how long the device report may take.")->excludes("MODEL");
  add_repeatable(command, "--only", "WORDS", arguments.only,
                 "Narrow the device report to `layers`, `networks`, or the names that start with one of these words. "
                 "Put commas between them.")
      ->delimiter(',')
      ->excludes("MODEL");
  CLI::Option* compare = command.add_option("--compare", arguments.compare, "Compare two reports that --json printed.");
  compare->type_name("FILE FILE")->expected(2);
  for (const char* option :
       {"MODEL", "--backend", "--tuning", "--threads", "--warmup", "--runs", "--html", "--seconds", "--only"}) {
    compare->excludes(option);
  }
  return command;
}

void add_target(CLI::App& command, codegen::Options& options) {
  std::map<std::string, const codegen::Target*> targets;
  for (const codegen::Target& target : codegen::kTargets) targets[target.name] = &target;
  add_choice(command, "--target", options.target, targets, "The core that the firmware is for.");
}

CLI::App& add_tune(CLI::App& app, TuneArguments& arguments) {
  CLI::App& command = *app.add_subcommand("tune", "Find the fastest OpenCL kernels for a model on this device.");
  command.footer("trefoil tune model.tflite --seconds 120");
  add_model(command, arguments.model);
  add_text(command, "-o,--output", "FILE", arguments.output,
           "The file to write or add to. The default is tuning.txt in the cache folder.");
  add_seconds(command, arguments.seconds, "How long to search at most.");
  add_half(command, arguments.target);
  add_shapes(command, arguments.shapes);
  return command;
}

CLI::App& add_compile(CLI::App& app, CompileArguments& arguments) {
  CLI::App& command = *app.add_subcommand("compile", "Turn a model into C++ for a microcontroller.");
  command.footer("trefoil compile model.tflite -o firmware --target cortex-m4");
  codegen::Options& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("-o,--output-dir", arguments.folder, "The folder to write the sources to.")
      ->type_name("DIR")
      ->required();
  add_target(command, options);
  command.add_option("--name", options.name, "The prefix of the names of files and functions.")
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option_function<std::int64_t>(
          "--max-ram", [&options](std::int64_t bytes) { options.max_ram = std::min<std::int64_t>(bytes, INT32_MAX); },
          "Fit the arena and the state into this much RAM, such as 12288 or 12K, by overlapping tensors and streaming "
          "rows.")
      ->transform(size_in_bytes())
      ->type_name("BYTES");
  add_shapes(command, arguments.shapes);
  add_taps(command, options.taps);
  command.add_flag("--bf16", options.bfloat16, "Store the float parts of the model as bfloat16.");
  command.add_option("--weights-section", options.weights_section, "The linker section for the weights.")
      ->type_name("NAME");
  command.add_option("--arena-section", options.arena_section, "The linker section for the arena.")->type_name("NAME");
  return command;
}

CLI::App& add_quantize(CLI::App& app, QuantizeArguments& arguments) {
  using Scheme = QuantizeOptions::Scheme;
  using Calibration = QuantizeOptions::Calibration;
  CLI::App& command = *app.add_subcommand("quantize", "Turn a float model into an integer .tflite file.");
  command.footer("trefoil quantize model.onnx --calibration images -o model_int8.tflite");
  QuantizeOptions& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("-o,--output", arguments.output, "The .tflite file to write.")->type_name("FILE")->required();
  const CLI::Option* calibration = add_data(command, "--calibration", arguments.data);
  add_choice(command, "--scheme", options.scheme,
             {{"int8", Scheme::Int8},
              {"int16", Scheme::Int16},
              {"pow2-int8", Scheme::PowerOfTwoInt8},
              {"pow2-int16", Scheme::PowerOfTwoInt16},
              {"dynamic-int8", Scheme::DynamicInt8},
              {"int4", Scheme::Int4}},
             "The number format. dynamic-int8 and int4 keep the activations in float, and so need no --calibration.");
  const auto demand = [&options](double cosine) { options.min_cosine = cosine; };
  command
      .add_option_function<double>("--min-cosine", demand,
                                   "Give layers wider types until the outputs have this cosine similarity with the "
                                   "float model's, or fail. With 0, no layer is widened.")
      ->type_name("NUMBER")
      ->check(real_number());
  add_choice(
      command, "--method", options.calibration,
      {{"minmax", Calibration::MinMax}, {"percentile", Calibration::Percentile}, {"kl", Calibration::KullbackLeibler}},
      "How 8-bit ranges are chosen.");
  const CLI::Option* percentile =
      command
          .add_option("--percentile", options.percentile, "The percentile for --method percentile, which it implies.")
          ->type_name("NUMBER")
          ->capture_default_str()
          ->check(real_number());
  command.callback([&command, &options, calibration, percentile] {
    if (calibration->empty() && (needs_calibration(options.scheme) || options.min_cosine.value_or(0) > 0)) {
      throw CLI::RequiredError("--calibration");
    }
    if (percentile->empty() || options.calibration == Calibration::Percentile) return;
    if (command.count("--method") > 0) throw CLI::ValidationError("--percentile", "needs --method percentile");
    options.calibration = Calibration::Percentile;
  });
  command.add_flag_callback(
      "--no-bias-correction", [&options] { options.correct_biases = false; }, "Leave the biases as they are.");
  add_repeatable(command, "--keep-int16", "LAYER", options.keep_int16,
                 "Keep this layer in int16. Give a name, a pattern or an operator, and repeat it for several.");
  add_repeatable(command, "--keep-dynamic", "LAYER", options.keep_dynamic,
                 "Keep this layer in float, with int8 weights.");
  add_repeatable(command, "--keep-float", "LAYER", options.keep_float, "Keep this layer in float.");
  command.add_flag("--float-io", options.float_ports, "Keep the inputs and outputs in float32.");
  add_shapes(command, arguments.shapes);
  add_threads(command, arguments.target);
  return command;
}

CLI::App& add_eval(CLI::App& app, EvalArguments& arguments) {
  CLI::App& command = *app.add_subcommand("eval", "Measure a classifier's accuracy.");
  command.footer("trefoil eval model.tflite --data images --labels labels.txt");
  add_model(command, arguments.model);
  add_data(command, "--data", arguments.data)->required();
  add_repeatable(
      command, "--labels", "FILE", arguments.labels,
      "A text file with the names of the classes, or a .npy file with each sample's class. You may give one of each.");
  add_count(command, "--top-k", arguments.k, 1, INT32_MAX,
            "Also count how often the right class is among this many best.");
  add_backend(command, arguments.target);
  add_shapes(command, arguments.shapes);
  add_threads(command, arguments.target);
  return command;
}

CLI::App& add_diff(CLI::App& app, DiffArguments& arguments) {
  CLI::App& command = *app.add_subcommand("diff", "Compare two backends, or two forms of a model, layer by layer.");
  command.footer("trefoil diff model.onnx model_int8.tflite --data images");
  add_model(command, arguments.model);
  add_text(command, "OTHER", "FILE", arguments.other, "Another form of the model, such as the quantised one.");
  add_data(command, "--data,--input", arguments.data);
  const auto choose = [&arguments](const std::vector<std::string>& names) {
    if (names.size() > 2) throw CLI::ValidationError("--backend", "expected one or two backends");
    for (const std::string& name : names) {
      for (const Backend backend : kBackends) {
        if (name == name_of(backend)) arguments.backends.push_back(backend);
      }
    }
  };
  const char* help =
      "The backends of the two sides with a comma between them, or only the second. The default is reference,cpu for "
      "one model, and cpu for two.";
  limit_to(command.add_option_function<std::vector<std::string>>("--backend", choose, help),
           {"cpu", "opencl", "reference"})
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_flag("--fp16", arguments.target.half_precision, "Run the second side in half precision.");
  add_shapes(command, arguments.shapes);
  add_threads(command, arguments.target);
  return command;
}

void add_limits(CLI::App& command, Limits& limits) {
  const auto add = [&](const char* name, auto& limit, std::uint64_t most, const char* help) {
    add_count(command, name, limit, 0, most, help)->group("Limits, beyond which a model is refused");
  };
  add("--max-tensor-bytes", limits.tensor_bytes, UINT64_MAX, "The bytes of one tensor.");
  add("--max-total-bytes", limits.total_bytes, UINT64_MAX, "The bytes of the arena, the weights and the graph.");
  add("--max-nodes", limits.nodes, UINT64_MAX, "The number of nodes.");
  add("--max-nesting", limits.nesting, kMaxNesting, "The levels of graphs inside graphs.");
  add("--max-iterations", limits.iterations, UINT64_MAX, "The iterations of all loops in one run.");
}

struct Command {
  const CLI::App* grammar;
  std::function<Status()> execute;
};

template <class Arguments>
Command add_command(CLI::App& app, CLI::App& (*add)(CLI::App&, Arguments&), Status (*execute)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = add(app, *arguments);
  command.add_flag("--json", arguments->json, "Print one JSON object instead of text.");
  if (command.get_option_no_throw("MODEL") != nullptr) add_limits(command, arguments->limits);
  return {&command, [arguments, execute] { return execute(*arguments); }};
}

ExitStatus execute(int argc, char** argv) {
  CLI::App app("Runs neural networks on the CPU and through OpenCL, quantises them, and compiles them for firmware.",
               "trefoil");
  app.formatter_fn(format_help);
  app.footer("trefoil run model.tflite --input photo.jpg");
  app.set_help_flag("-h,--help", "Print this help.");
  app.set_version_flag("--version", "trefoil " TREFOIL_VERSION, "Print the version.");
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
    diagnose({explain_usage_error(app, error)});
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
  if (!status.ok()) diagnose({with_flag_advice(status.message())});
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
