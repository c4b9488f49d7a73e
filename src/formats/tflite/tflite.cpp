#include "formats/tflite/tflite.h"

#include "formats/tflite/importer.h"
#include "formats/tflite/metadata.h"

namespace trefoil::tflite {
namespace {

class Source final : public ModelSource {
 public:
  Source(File file, ModelFile& stored) : file_(std::move(file)) {
    is_from_quantizer = file_.description == kQuantizersMark;
    input_hints = read_input_hints(file_, stored);
    for (const ValueId id : file_.inputs) {
      inputs.push_back({file_.tensors[id].name, file_.tensors[id].info, file_.input_names[id]});
    }
    for (const ValueId id : file_.outputs) {
      outputs.push_back({file_.tensors[id].name, file_.tensors[id].info, file_.output_names[id]});
    }
  }

  Result<ImportedGraph> import(const graph::Request& request) const override {
    return import_subgraph(file_, file_, request);
  }

 private:
  File file_;
};

}  // namespace

Result<std::shared_ptr<ModelSource>> open(ModelFile& stored, const Limits& limits) {
  TREFOIL_LET(file, File::parse(stored, limits));
  return std::shared_ptr<ModelSource>(std::make_shared<Source>(std::move(file), stored));
}

}  // namespace trefoil::tflite
