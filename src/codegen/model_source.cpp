#include "codegen/model_source.h"

#include <algorithm>

#include "codegen/interface.h"
#include "codegen/runtime_files.h"
#include "core/error.h"

namespace trefoil::codegen {
namespace {

bool may_fail(const Layer& layer) { return layer.method == Method::Hook || checks_indices(layer); }

class SourceWriter {
 public:
  SourceWriter(const LayerList& program, const Options& options, Needs& needs, std::vector<LayerReport>& reports)
      : program_(program), graph_(*program.graph), options_(options), needs_(needs), reports_(reports) {}

  Result<std::string> write(const Staging& staging, const Placement& placement) && {
    needs_.headers = {"micro/kernels/arena.h", join({"micro/kernels/", options_.target->header, ".h"})};
    TREFOIL_TRY(write_states(placement.at_end));
    for (std::size_t i = 0; i < staging.stages.size(); ++i) {
      const auto& [moves, offsets] = placement.stages[i];
      for (const Move& move : moves) {
        run_ += join(
            {"  move_tensor(arena, /*from*/ ", move.from, ", /*to*/ ", move.to, ", /*bytes*/ ", move.bytes, ");\n"});
      }
      const Stage& stage = staging.stages[i];
      TREFOIL_TRY(stage.is_streamed() ? write_stream(stage, offsets) : write_whole(stage, offsets));
    }
    return join({preamble(),
                 "\nnamespace {\n\nusing Isa = ",
                 options_.target->isa,
                 ";\n",
                 definitions_,
                 "\n}  // namespace\n",
                 accessors("input", graph_.inputs, placement.at_start),
                 accessors("output", graph_.outputs, placement.at_end),
                 checks_indices(program_) ? index_error_accessor() : "",
                 "\nvoid ",
                 options_.name,
                 "_reset(void) {",
                 reset_.empty() ? "" : "\n",
                 reset_,
                 "}\n\nint ",
                 options_.name,
                 "_run(void* arena, size_t arena_bytes) {\n",
                 check_arena(options_),
                 run_,
                 keep_states_,
                 "  return TREFOIL_OK;\n}\n"});
  }

 private:
  std::string preamble() const {
    std::string text = join({banner(options_), "#include \"", options_.name, ".h\"\n\n"});
    for (const std::string& header : needs_.headers) text += join({"#include \"", runtime_path(header), "\"\n"});
    const bool has_reference = needs_.headers.rbegin()->rfind("reference/", 0) == 0;
    return join({text, "\nusing namespace ", kFirmwareNamespace, ";\nusing namespace ", kFirmwareNamespace,
                 "::micro;\n",
                 has_reference ? join({"namespace typed = ", kFirmwareNamespace, "::reference::typed;\n"}) : "",
                 "\n#include \"", options_.name, "_weights.inc\"\n"});
  }

  std::string accessors(const char* role, const std::vector<ValueId>& ids, const Offsets& offsets) const {
    std::string text;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const char* type = c_type(program_.info(ids[i]).data_type());
      text += join({"\n", type, "* ", options_.name, "_", role, i, "(void* arena) { return at<", type, ">(arena, ",
                    offsets.at(program_.roots[ids[i]]), "); }\n"});
    }
    return text;
  }

  std::string index_error_accessor() const {
    return join({"\ntrefoil_index_error ", options_.name, "_index_error(const void* arena) {\n",
                 "  trefoil_index_error error;\n  std::memcpy(&error, arena, sizeof error);\n  return error;\n}\n"});
  }

  Status write_states(const Offsets& at_end) {
    for (std::size_t i = 0; i < graph_.states.size(); ++i) {
      const auto& state = graph_.states[i];
      const TensorInfo& info = program_.info(state.current);
      if (info.element_count() == 0) continue;
      TREFOIL_LET(initial, state.initial());
      std::vector<std::string> items = literals(info.data_type(), initial.base.get(), info.element_count());
      const std::string name = state_name(i);
      const bool is_uniform = std::equal(items.begin() + 1, items.end(), items.begin());
      const bool is_zero = is_uniform && (items[0] == "0" || items[0] == "0.0F");
      definitions_ += join({"\n// '", quotable(graph_.values[state.current].name), "', ", info.shape(), "\n",
                            "alignas(kArenaAlignment) ", c_type(info.data_type()), " ", name, "[", info.element_count(),
                            "]", is_zero ? "" : " = " + braced(items), ";\n"});
      reset_ +=
          is_uniform
              ? join({"  std::fill_n(", name, ", ", items.size(), ", ", items[0], ");\n"})
              : join({"  std::copy_n(",
                      needs_.constants.add(join({"kInitial", i}), info.data_type(), initial.base.get(), items.size()),
                      ", ", items.size(), ", ", name, ");\n"});
      keep_states_ += join({"  Isa::copy(at<int8_t>(", name, ", 0), at<int8_t>(arena, ",
                            at_end.at(program_.roots[state.next]), "), ", info.byte_size(), ");\n"});
    }
    return {};
  }

  /// Defines layer_N with these parameters after the arena.
  Status write_layer(const Stage& stage, std::size_t index, const Surroundings& surroundings, const char* parameters,
                     const std::string& opening) {
    const Layer& layer = program_.layers[index];
    const graph::Value& output = graph_.values[layer.node->outputs[0]];
    const std::size_t flash_before = needs_.constants.bytes();
    const std::vector<Plan> plans =
        stage.is_streamed() && layer.is_elementwise ? row_plans(program_, layer) : layer.plans;
    TREFOIL_LET(text, write_calls(program_, index, plans, *options_.target, surroundings, needs_));
    const char* op = layer.node->operation.binding().name;
    definitions_ += join({"\n// ",
                          op,
                          " '",
                          quotable(output.name),
                          "': ",
                          program_.info(layer.node->inputs[0]).shape(),
                          " to ",
                          output.info.shape(),
                          "\n",
                          text.definitions,
                          "[[gnu::noinline]] ",
                          may_fail(layer) ? "int" : "void",
                          " layer_",
                          index,
                          "([[maybe_unused]] void* arena",
                          parameters,
                          ") {\n",
                          opening,
                          text.statements,
                          "}\n"});
    reports_.push_back({output.name, op, text.kernel,
                        stage.is_streamed()            ? "streamed"
                        : stage.overlapped != kNoValue ? "overlapped"
                                                       : "whole",
                        static_cast<std::size_t>(stage.bytes), needs_.constants.bytes() - flash_before});
    return {};
  }

  std::string in_arena(const Offsets& offsets, ValueId id, const std::string& type) const {
    return join({"at<", type, ">(arena, ", offsets.at(id == kNoValue ? id : program_.roots[id]), ")"});
  }

  Status write_whole(const Stage& stage, const Offsets& offsets) {
    const Surroundings surroundings{[&](ValueId id, const std::string& type) { return in_arena(offsets, id, type); },
                                    [](const std::string& plan) { return plan; }};
    run_ += may_fail(program_.layers[stage.first])
                ? join({"  if (const int failure = layer_", stage.first, "(arena)) return failure;\n"})
                : join({"  layer_", stage.first, "(arena);\n"});
    return write_layer(stage, stage.first, surroundings, "", "");
  }

  /// Lists the images of a stream, and returns their definitions.
  std::string list_images(const Stage& stage, const Offsets& offsets, std::vector<ValueId>& images) const {
    std::string text;
    const auto add = [&](ValueId id, std::int32_t capacity) {
      if (!program_.is_in_arena(id) || std::count(images.begin(), images.end(), id) > 0) return;
      const Shape& shape = program_.info(id).shape();
      text +=
          join({"      {", in_arena(offsets, id, "void"), ", /*row bytes*/ ", program_.info(id).byte_size() / shape[1],
                ", /*rows*/ ", capacity > 0 ? capacity : shape[1], "},\n"});
      images.push_back(id);
    };
    for (const Buffer& buffer : stage.made) add(buffer.value, buffer.rows);
    for (std::size_t i = stage.first; i < stage.last; ++i) {
      for (const ValueId id : program_.layers[i].node->inputs) add(id, 0);
    }
    return text;
  }

  Status write_stream(const Stage& stage, const Offsets& offsets) {
    std::vector<ValueId> images;
    const std::string listed = list_images(stage, offsets, images);
    const auto image = [&](ValueId id) {
      // A reshape that keeps the shape is the image that the stream made.
      const auto root = std::find(
          images.begin(), images.begin() + static_cast<std::ptrdiff_t>(stage.last - stage.first), program_.roots[id]);
      const bool is_made = root < images.begin() + static_cast<std::ptrdiff_t>(stage.last - stage.first);
      return join({"images[", (is_made ? root : std::find(images.begin(), images.end(), id)) - images.begin(), "]"});
    };
    std::string cases;
    for (std::size_t index = stage.first; index < stage.last; ++index) {
      const Layer& layer = program_.layers[index];
      const ValueId output = layer.node->outputs[0];
      const Surroundings surroundings{[&](ValueId id, const std::string& type) {
                                        if (id == kNoValue) return in_arena(offsets, id, type);
                                        return id == output || layer.is_elementwise
                                                   ? join({image(id), ".row<", type, ">(row)"})
                                                   : join({image(id), ".held<", type, ">()"});
                                      },
                                      [&](const std::string& plan) {
                                        return join({image(layer.node->inputs[0]), ".window(", plan, ", row)"});
                                      }};
      TREFOIL_TRY(write_layer(stage, index, surroundings, ", Rows* images",
                              join({"  const int32_t row = ", image(output), ".append<Isa>();\n"})));
      cases += join({index > stage.first ? ", " : "", "layer_", index});
    }
    const std::string order =
        needs_.constants.add(join({"kOrder", stage.first}), DataType::U8, stage.order.data(), stage.order.size());
    definitions_ += join({"\n// Each call makes one row. An image that only these layers read keeps its newest rows.\n",
                          "[[gnu::noinline]] void stream_", stage.first, "(void* arena) {\n  Rows images[] = {\n",
                          listed, "  };\n  static constexpr void (*kLayers[])(void*, Rows*) = {", cases,
                          "};\n  for (const uint8_t layer : ", order, ") kLayers[layer](arena, images);\n}\n"});
    run_ += join({"  stream_", stage.first, "(arena);\n"});
    return {};
  }

  const LayerList& program_;
  const graph::Graph& graph_;
  const Options& options_;
  Needs& needs_;
  std::vector<LayerReport>& reports_;
  std::string definitions_;
  std::string reset_;
  std::string run_;
  std::string keep_states_;
};

}  // namespace

Result<std::string> write_source(const LayerList& program, const Staging& staging, const Placement& placement,
                                 const Options& options, Needs& needs, std::vector<LayerReport>& reports) {
  return SourceWriter(program, options, needs, reports).write(staging, placement);
}

}  // namespace trefoil::codegen
