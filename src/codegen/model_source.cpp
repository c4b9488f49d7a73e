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
  SourceWriter(const LayerList& list, const Options& options, Needs& needs, std::vector<LayerReport>& reports)
      : list_(list), graph_(*list.graph), options_(options), needs_(needs), reports_(reports) {}

  Result<std::string> write(const Segmentation& segmentation, const Placement& placement) && {
    needs_.headers = {"micro/kernels/arena.h", join({"micro/kernels/", options_.target->header, ".h"})};
    TREFOIL_TRY(write_states(placement.at_end));
    for (std::size_t i = 0; i < segmentation.segments.size(); ++i) {
      const auto& [moves, offsets] = placement.segments[i];
      for (const Move& move : moves) {
        run_ += join(
            {"  move_tensor(arena, /*from*/ ", move.from, ", /*to*/ ", move.to, ", /*bytes*/ ", move.bytes, ");\n"});
      }
      const Segment& segment = segmentation.segments[i];
      TREFOIL_TRY(segment.is_streamed() ? write_stream(segment, offsets) : write_whole(segment, offsets));
    }
    return join({preamble(),
                 "\nnamespace {\n\nusing Isa = ",
                 options_.target->isa,
                 ";\n",
                 definitions_,
                 "\n}  // namespace\n",
                 accessors("input", graph_.inputs, placement.at_start),
                 accessors("output", graph_.outputs, placement.at_end),
                 checks_indices(list_) ? index_error_accessor() : "",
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
                 "\n#include \"", options_.name, ".weights.h\"\n"});
  }

  std::string accessors(const char* role, const std::vector<ValueId>& ids, const Offsets& offsets) const {
    std::string text;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const char* type = c_type(list_.info(ids[i]).data_type());
      text += join({"\n", type, "* ", options_.name, "_", role, i, "(void* arena) { return at<", type, ">(arena, ",
                    offsets.at(list_.roots[ids[i]]), "); }\n"});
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
      const TensorInfo& info = list_.info(state.current);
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
                            at_end.at(list_.roots[state.next]), "), ", info.byte_size(), ");\n"});
    }
    return {};
  }

  /// Defines layer_N with these parameters after the arena.
  Status write_layer(const Segment& segment, std::size_t index, const Surroundings& surroundings,
                     const char* parameters, const std::string& opening) {
    const Layer& layer = list_.layers[index];
    const graph::Value& output = graph_.values[layer.node->outputs[0]];
    const std::size_t flash_before = needs_.constants.bytes();
    const std::vector<Plan> plans =
        segment.is_streamed() && layer.is_elementwise ? row_plans(list_, layer) : layer.plans;
    TREFOIL_LET(text, write_calls(list_, index, plans, *options_.target, surroundings, needs_));
    const char* op = layer.node->operation.binding().name;
    definitions_ += join({"\n// ",
                          op,
                          " '",
                          quotable(output.name),
                          "': ",
                          list_.info(layer.node->inputs[0]).shape(),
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
                        segment.is_streamed()            ? "streamed"
                        : segment.overlapped != kNoValue ? "overlapped"
                                                         : "whole",
                        static_cast<std::size_t>(segment.bytes), needs_.constants.bytes() - flash_before});
    return {};
  }

  std::string in_arena(const Offsets& offsets, ValueId id, const std::string& type) const {
    return join({"at<", type, ">(arena, ", offsets.at(id == kNoValue ? id : list_.roots[id]), ")"});
  }

  Status write_whole(const Segment& segment, const Offsets& offsets) {
    const Surroundings surroundings{[&](ValueId id, const std::string& type) { return in_arena(offsets, id, type); },
                                    [](const std::string& plan) { return plan; }, segment.slowed_layers > 0};
    run_ += may_fail(list_.layers[segment.first])
                ? join({"  if (const int failure = layer_", segment.first, "(arena)) return failure;\n"})
                : join({"  layer_", segment.first, "(arena);\n"});
    return write_layer(segment, segment.first, surroundings, "", "");
  }

  /// Lists the images of a stream, and returns their definitions.
  std::string list_images(const Segment& segment, const Offsets& offsets, std::vector<ValueId>& images) const {
    std::string text;
    const auto add = [&](ValueId id, std::int32_t capacity) {
      if (!list_.is_in_arena(id) || std::count(images.begin(), images.end(), id) > 0) return;
      const Shape& shape = list_.info(id).shape();
      text += join({"      {", in_arena(offsets, id, "void"), ", /*row bytes*/ ", list_.info(id).byte_size() / shape[1],
                    ", /*rows*/ ", capacity > 0 ? capacity : shape[1], "},\n"});
      images.push_back(id);
    };
    for (const Buffer& buffer : segment.made) add(buffer.value, buffer.rows);
    for (std::size_t i = segment.first; i < segment.last; ++i) {
      for (const ValueId id : list_.layers[i].node->inputs) add(id, 0);
    }
    return text;
  }

  Status write_stream(const Segment& segment, const Offsets& offsets) {
    std::vector<ValueId> images;
    const std::string listed = list_images(segment, offsets, images);
    const auto image = [&](ValueId id) {
      // A reshape that keeps the shape is the image that the stream made.
      const auto root = std::find(
          images.begin(), images.begin() + static_cast<std::ptrdiff_t>(segment.last - segment.first), list_.roots[id]);
      const bool is_made = root < images.begin() + static_cast<std::ptrdiff_t>(segment.last - segment.first);
      return join({"images[", (is_made ? root : std::find(images.begin(), images.end(), id)) - images.begin(), "]"});
    };
    std::string cases;
    for (std::size_t index = segment.first; index < segment.last; ++index) {
      const Layer& layer = list_.layers[index];
      const ValueId output = layer.node->outputs[0];
      const Surroundings surroundings{[&](ValueId id, const std::string& type) {
                                        if (id == kNoValue) return in_arena(offsets, id, type);
                                        return id == output || layer.is_elementwise
                                                   ? join({image(id), ".row<", type, ">(row)"})
                                                   : join({image(id), ".held<", type, ">()"});
                                      },
                                      [&](const std::string& plan) {
                                        return join({image(layer.node->inputs[0]), ".window(", plan, ", row)"});
                                      },
                                      segment.slowed_layers > 0};
      TREFOIL_TRY(write_layer(segment, index, surroundings, ", Rows* images",
                              join({"  const int32_t row = ", image(output), ".append<Isa>();\n"})));
      cases += join({index > segment.first ? ", " : "", "layer_", index});
    }
    const std::string order =
        needs_.constants.add(join({"kOrder", segment.first}), DataType::U8, segment.order.data(), segment.order.size());
    definitions_ += join({"\n// Each call makes one row. An image that only these layers read keeps its newest rows.\n",
                          "[[gnu::noinline]] void stream_", segment.first, "(void* arena) {\n  Rows images[] = {\n",
                          listed, "  };\n  static constexpr void (*kLayers[])(void*, Rows*) = {", cases,
                          "};\n  for (const uint8_t layer : ", order, ") kLayers[layer](arena, images);\n}\n"});
    run_ += join({"  stream_", segment.first, "(arena);\n"});
    return {};
  }

  const LayerList& list_;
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

Result<std::string> write_source(const LayerList& list, const Segmentation& segmentation, const Placement& placement,
                                 const Options& options, Needs& needs, std::vector<LayerReport>& reports) {
  return SourceWriter(list, options, needs, reports).write(segmentation, placement);
}

}  // namespace trefoil::codegen
