// Writes docs/operators.md from what the operators accept and the kernel tables choose, and checks that it is current.
// With TREFOIL_UPDATE_DOCS set, it replaces the file instead.
#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/error.h"
#include "cpu/cpu.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "runtime/staging.h"
#include "support/backend_test.h"
#include "support/layer_samples.h"

namespace trefoil::test {
namespace {

std::string cell(const LayerSample& sample, Device& cpu) {
  if (!sample.is_accepted) return "";
  const Binding& binding = sample.operation.binding();
  const std::vector<const TensorInfo*> inputs = pointers_to(sample.inputs);
  std::vector<TensorInfo> outputs = sample.outputs;
  EXPECT_OK(binding.infer(sample.operation.parameters(), inputs, outputs));
  const Result<KernelPointer> kernel = make_kernel(binding, sample.operation.parameters(), cpu, inputs, outputs, false);
  EXPECT_OK(kernel.status());
  if (binding.stays_on_host) return "host";
  return kernel.ok() && (*kernel)->name().find("reference") != std::string::npos ? "plain" : "yes";
}

std::string table() {
  std::vector<std::string> lines{"| Layers |", "|---|"};
  const std::shared_ptr<Device> cpu = *cpu::open_device({1, nullptr});
  for (const DataType type : kSampleTypes) {
    const std::vector<LayerSample> samples = layer_samples(type);
    lines[0] += join({" ", type, " |"});
    lines[1] += "---|";
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (lines.size() == i + 2) lines.push_back(join({"| ", samples[i].names, " |"}));
      lines[i + 2] += join({" ", cell(samples[i], *cpu), " |"});
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

std::string paragraph(std::vector<std::string> names) {
  std::sort(names.begin(), names.end());
  std::string text;
  for (const std::string& name : names) {
    const bool fits = text.size() - (text.rfind('\n') + 1) + name.size() < 117;
    text += (text.empty() ? "" : fits ? ", " : ",\n") + name;
  }
  return text + "\n";
}

TEST(SupportTable, IsCurrent) {
  const std::string page =
      join({R"(# Operators

Use this page to find out whether Trefoil has a layer in your data type, or can import an operator of your model.
To check a whole model, run [`trefoil check`](command-line.md).

## Layers

Put `NE` before a name for the CPU, or `CL` for OpenCL. This line checks a ReLU on the CPU for two `TensorInfo`s:

```cpp
Status status = NEActivationLayer::validate(&input, &output, Activation::relu());
```

[`layers.h`](../include/trefoil/layers.h) names the operator of each layer, whose comment gives its tensors and parameters.

Each column is the data type of the layer's first input. An empty cell means that the layer refuses that type. Any other
cell means that it runs on every backend, and says how:

| Cell | On the CPU | On OpenCL |
|---|---|---|
| yes | It uses vector kernels or memory copies. | It runs on the device. |
| plain | At least one of its steps is a plain loop on one thread, which is slower. | It runs on the device. |
| host | It runs. | It waits for the device, and then runs on the CPU. |

)",
            table(),
            "\n## TFLite\n\nThese operators can be imported. [Models](models.md) gives the limits of both formats.\n\n",
            paragraph(tflite::operator_names()), "\n## ONNX\n\nThese operators can be imported.\n\n",
            paragraph(onnx::operator_names()),
            "\n<!-- tests/api/support_table_test.cpp writes this page. Edit the text there. -->\n"});
  const char* path = TREFOIL_SOURCE_DIR "/docs/operators.md";
  if (std::getenv("TREFOIL_UPDATE_DOCS") != nullptr) std::ofstream(path) << page;
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  EXPECT_EQ(stored.str(), page) << "to update the page, run this test with TREFOIL_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace trefoil::test
