#include "cli/bench/comparison.h"
#include "cli/bench/device_report.h"
#include "cli/bench/model_report.h"
#include "cli/bench/page.h"
#include "cli/bench/saved_report.h"
#include "cli/bench/text.h"
#include "cli/files.h"
#include "cli/input_files.h"
#include "cli/timing.h"
#include "core/error.h"

namespace trefoil::cli {
namespace {

void show(const Report& report, bool as_json, void (*print_text)(const Report&)) {
  if (as_json) {
    report.json().print();
  } else {
    print_text(report);
  }
}

Status compare(const BenchArguments& arguments) {
  TREFOIL_LET(a, read_report(arguments.compare[0]));
  TREFOIL_LET(b, read_report(arguments.compare[1]));
  show(compare_reports(a, b), arguments.json, print_comparison);
  return {};
}

Result<Report> measure(const BenchArguments& arguments, Profiles& profiles) {
  Paths outputs;
  if (arguments.trace) outputs.push_back(*arguments.trace);
  if (arguments.html) outputs.push_back(*arguments.html);
  TREFOIL_TRY(check_outputs(outputs, {arguments.target.tuning_file()}));
  if (!arguments.model) return measure_device(arguments);

  const Stopwatch loading;
  TREFOIL_LET(model, Model::load(*arguments.model, arguments.limits));
  const double load_ms = loading.elapsed_ms();
  TREFOIL_TRY(check_outputs(outputs, files_of(model, *arguments.model)));
  TREFOIL_LET(inputs, arguments.inputs.empty() ? InputFiles() : read_inputs(arguments, model));
  TREFOIL_TRY(check_outputs(outputs, inputs.paths));
  return measure_model(arguments, model, inputs, load_ms, profiles);
}

}  // namespace

Status bench(const BenchArguments& arguments) {
  if (!arguments.compare.empty()) return compare(arguments);

  Profiles profiles;
  TREFOIL_LET(report, measure(arguments, profiles));
  report.summary.add({"version", TREFOIL_VERSION});
  // Printed first, so that a file that cannot be written does not cost the measurements.
  show(report, arguments.json, arguments.model ? print_model_report : print_device_report);
  if (arguments.trace) TREFOIL_TRY(write_file(*arguments.trace, make_trace(report.list("nodes"), profiles), {}));
  if (arguments.html) TREFOIL_TRY(write_file(*arguments.html, make_page(report), {}));
  return {};
}

}  // namespace trefoil::cli
