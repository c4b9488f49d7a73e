// compile_models MODEL [INPUT.npy...]...
// Compiles the OpenCL kernels of each model, as it is and in half precision, and runs nothing. The inputs give the
// shapes. All share one context, so a program is compiled only for the first model that needs it. After whatever the
// driver prints for a model comes a line "compiled MODEL".
#include <trefoil/network.h>

#include <cstdio>
#include <fstream>
#include <iterator>

#include "backend/device.h"
#include "core/error.h"
#include "formats/npy/npy.h"
#include "runtime/access.h"

namespace trefoil::benchmarks {
namespace {

Status compile_models(const std::vector<std::string>& paths) {
  TREFOIL_LET(context, Context::create_opencl());
  detail::Access::device(context)->rehearse_only();
  for (auto next = paths.begin(); next != paths.end();) {
    const std::string& path = *next++;
    TREFOIL_LET(model, Model::load(path));
    NetworkOptions options;
    for (const Model::Port& input : model.inputs()) {
      if (next == paths.end()) return within(path, invalid("each input needs a file"));
      std::ifstream file(*next++, std::ios::binary);
      const std::string contents{std::istreambuf_iterator<char>(file), {}};
      TREFOIL_LET(array, npy::decode(contents, input.info.data_type()));
      options.input_shapes.push_back(array.shape);
    }
    for (const bool in_half : {false, true}) {
      options.half_precision = in_half;
      TREFOIL_TRY(within(path, Network().configure(context, model, options)));
    }
    std::printf("\ncompiled %s\n", path.c_str());
    std::fflush(stdout);
  }
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int count, char** arguments) {
  const trefoil::Status status = trefoil::benchmarks::compile_models({arguments + 1, arguments + count});
  if (!status.ok()) std::fprintf(stderr, "compile_models: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
