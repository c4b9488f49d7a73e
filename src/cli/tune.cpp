#include <trefoil/tune.h>

#include <filesystem>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/input_shapes.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "cli/timing.h"

namespace trefoil::cli {

Status tune(const TuneArguments& arguments) {
  const std::filesystem::path path = arguments.output.value_or(default_tuning_file());
  if (path.empty()) return invalid("there is no cache folder to keep the result in", "give --output");
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(shapes, require_shapes(model, arguments.shapes));
  const Paths inputs = files_of(model, arguments.model);
  TREFOIL_TRY(check_writable(path, inputs));

  // What the file has for other models and devices is kept, so a file of any other kind is refused.
  Target target = arguments.target;
  std::error_code ignored;
  TREFOIL_LET(destination, destination_of(path));
  target.tuning = std::filesystem::exists(destination, ignored) ? destination : "";
  TREFOIL_LET(context, open_context(Backend::OpenCL, target));
  TREFOIL_TRY(Network::validate(model, target.network_options(shapes)));

  TuneProgress last;
  TuneOptions options{arguments.seconds, target.network_options(shapes)};
  ProgressBar bar("tuning");
  options.progress = [&](const TuneProgress& progress) {
    last = progress;
    bar.show(progress.fraction, join({": ", progress.trials, " trials"}));
    return true;
  };
  const Stopwatch stopwatch;
  const Result<std::string> text = trefoil::tune(context, model, options);
  bar.clear();
  TREFOIL_TRY(text.status());
  TREFOIL_TRY(write_file(path, *text, inputs));

  if (stopwatch.elapsed_ms() >= 1000 * arguments.seconds) diagnose({"time ran out; more --seconds may find more"});
  if (last.rejected > 0) diagnose({last.rejected, " candidates failed or gave a wrong result, and were left out"});
  if (arguments.json) {
    Json::object({{"path", path.string()},
                  {"trials", last.trials},
                  {"rejected", last.rejected},
                  {"before_ms", last.before_ms},
                  {"after_ms", last.after_ms}})
        .print();
    return {};
  }
  print({last.trials, " trials took the tuned layers from ", with_decimals(last.before_ms, 3), " ms to ",
         with_decimals(last.after_ms, 3), " ms"});
  print({"saved in ", path.string()});
  return {};
}

}  // namespace trefoil::cli
