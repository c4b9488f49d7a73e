#include <trefoil/tune.h>

#include <filesystem>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/terminal.h"

namespace trefoil::cli {

Status tune(const TuneArguments& arguments) {
  const std::filesystem::path path = arguments.output.value_or(default_tuning_file());
  if (path.empty()) return invalid("there is no cache folder to keep the result in", "give --output");
  TREFOIL_LET(model, Model::load(arguments.model));

  // What the file has for other models and devices is kept, so a file of any other kind is refused.
  Target target = arguments.target;
  target.tuning = std::filesystem::exists(path) ? path.string() : "";
  TREFOIL_LET(context, open_context(Backend::OpenCL, target));

  TuneProgress last;
  TuneOptions options{arguments.seconds, target.network_options()};
  options.network.input_shapes = arguments.input_shapes;
  options.progress = [&last](const TuneProgress& progress) {
    last = progress;
    show_progress(progress.fraction, join({progress.trials, " trials"}));
    return true;
  };
  const Result<std::string> text = trefoil::tune(context, model, options);
  clear_progress();
  TREFOIL_TRY(text.status());
  TREFOIL_TRY(write_files(path.has_parent_path() ? path.parent_path() : ".", {{path.filename(), *text}}));

  if (last.rejected > 0) diagnose({last.rejected, " candidates failed or gave a wrong result, and were left out"});
  print({last.trials, " trials took the convolutions and dense layers from ", with_decimals(last.before_ms, 3),
         " ms to ", with_decimals(last.after_ms, 3), " ms"});
  print({"saved in ", path.string()});
  return {};
}

}  // namespace trefoil::cli
