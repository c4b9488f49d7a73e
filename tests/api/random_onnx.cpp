// Each draw is a statement of its own or part of a braced list, as compilers order other arguments as they please.
#include "api/random_onnx.h"

#include "kernels/random.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

// Every step takes a tensor of rank 3 and any shape, and gives another.
class OnnxGenerator {
 public:
  OnnxGenerator(DataType type, std::uint32_t seed) : type_(type == DataType::F32 ? kFloat : kInt64), random_(seed) {}

  RandomOnnx generate(const std::vector<Shape>& shapes) {
    graph_ = input("x", shapes[0], type_) + input("y", shapes[1], type_);
    Name last = "x";
    for (int steps = random_.between(2, 5); steps > 0; --steps) last = tensors_.emplace_back(step(last));
    graph_ += untyped_output(last.c_str());
    if (random_.one_in(2)) graph_ += untyped_output(add("Identity", {earlier()}).c_str());
    return {*model_of(graph_), operators_};
  }

 private:
  using Name = std::string;

  Name new_name() { return "t" + std::to_string(names_++); }
  Name earlier() { return tensors_[random_.bits() % tensors_.size()]; }

  Name add(const char* op, const std::vector<Name>& inputs, Message rest = "") {
    for (const Name& name : inputs) rest += field(1, name);
    Name result = new_name();
    graph_ += node(op, {}, result.c_str(), rest);
    operators_ += std::string(" ") + op;
    return result;
  }

  Name tensor(const Shape& shape, int type, const Values& values) {
    Name name = new_name();
    graph_ += test::constant(name.c_str(), shape, type, values);
    return name;
  }
  Name list(const Values& values) { return tensor({static_cast<std::int32_t>(values.size())}, kInt64, values); }
  Name number(int value) { return tensor({}, kInt64, {1.0 * value}); }
  Name weights(const Shape& shape) {
    Values values(TensorInfo(shape, DataType::F32).element_count());
    for (double& value : values) value = random_.real(-1, 1);
    return tensor(shape, kFloat, values);
  }

  // Both are lists of one number.
  Name extent(const Name& x, int axis) { return add("Gather", {add("Shape", {x}), list({1.0 * axis})}); }
  Name some_size(int axis) {
    const Name size = extent(earlier(), random_.one_in(3) ? 2 : axis);
    const char* op = random_.pick({"Add", "Sub", "Div", "Min", "Max", "Mod"});
    return random_.one_in(2) ? size : add(op, {size, list({1.0 * random_.between(1, 3)})});
  }
  Name some_count(int axis) { return add("Min", {add("Abs", {some_size(axis)}), list({3})}); }
  Name joined(const std::vector<Name>& parts, int axis = 0) { return add("Concat", parts, attribute("axis", axis)); }
  Name only_at(int axis, const Name& value, double others) {
    std::vector<Name> parts(3, list({others}));
    parts[axis] = value;
    return joined(parts);
  }

  // Pads or cuts an axis to a size.
  Name fitted(const Name& x, int axis, const Name& size) {
    const Name padded = add("Pad", {x, joined({list({0, 0, 0}), only_at(axis, size, 0)})});
    return add("Slice", {padded, list({0}), size, list({1.0 * axis})});
  }
  // The graph's inputs have the channels already.
  Name with_channels(const Name& x, int axis) {
    return x == "x" && axis == 1 ? x : fitted(x, axis, list({kRandomOnnxChannels}));
  }

  Name reshape(const Name& x) {
    switch (random_.between(0, 3)) {
      case 0:
        return add("Reshape", {x, list({0, -1, 1})});
      case 1:
        return add("Reshape", {x, joined({extent(x, 0), extent(x, 2), extent(x, 1)})}, attribute("allowzero", 1));
      case 2:
        return add("Reshape", {x, joined({list({1, -1}), extent(x, 2)})});
      default:
        return add("Unsqueeze", {add("Flatten", {x}, attribute("axis", 2)), list({1})});
    }
  }

  Name slice(const Name& x, int axis) {
    const auto some_end = [&] {
      return random_.one_in(2) ? some_size(axis) : list({random_.pick({-1e9, -2.0, -1.0, 0.0, 1.0, 3.0, 1e12})});
    };
    return add("Slice", {x, some_end(), some_end(), list({1.0 * axis}), list({random_.pick({1.0, 1.0, 2.0, -1.0})})});
  }

  Name split(const Name& x, int axis) {
    const Name first = new_name();
    const Name half = add("Div", {extent(x, axis), list({2})});
    const Name sizes = joined({half, add("Sub", {extent(x, axis), half})});
    const Name second = add("Split", {x, sizes}, field(2, first) + attribute("axis", axis));
    return random_.one_in(2) ? second : joined({second, first}, axis);
  }

  Name positions(const Name& x, int axis) {
    const Name start = add("Squeeze", {some_size(axis)});
    const Name range = add("Range", {start, add("Add", {start, add("Squeeze", {extent(x, axis)})}), number(1)});
    return add("CastLike", {add("Reshape", {range, only_at(axis, list({-1}), 1)}), x});
  }

  Name reduced(const Name& x, int axis) {
    const char* op = random_.pick({"ReduceSum", "ReduceSum", "ReduceL1"});
    return add(op, {x, list({1.0 * axis})});
  }

  Name on_floats(const Name& x, int axis) {
    switch (random_.between(0, 8)) {
      case 0:
        return add("Softmax", {x}, attribute("axis", axis));
      case 1:
        return add("MatMul", {x, add("Transpose", {x}, list_attribute("perm", {0, 2, 1}))});
      case 2: {
        const Name rows = add("Transpose", {with_channels(x, 1)}, list_attribute("perm", {0, 2, 1}));
        return add("Add", {add("MatMul", {rows, weights({kRandomOnnxChannels, 5})}), weights({5})});
      }
      case 3:
        return add("LayerNormalization", {with_channels(x, 2), weights({kRandomOnnxChannels})});
      case 4: {
        const char* op = random_.pick({"MaxPool", "AveragePool"});
        return add(op, {x}, list_attribute("kernel_shape", {3}) + some_sliding());
      }
      case 5:
        return add("Resize", {x, "", tensor({3}, kFloat, {1, 1, 1.5})}, text_attribute("mode", "linear"));
      case 6: {
        const std::vector<Name> inputs{with_channels(x, 2), weights({1, 8, kRandomOnnxChannels}), weights({1, 8, 2})};
        return add("Squeeze", {add("LSTM", inputs), list({1})});
      }
      default: {
        const char* op = random_.pick({"Conv", "Conv", "ConvTranspose"});
        const std::vector<Name> inputs{with_channels(x, 1), weights({kRandomOnnxChannels, kRandomOnnxChannels, 3})};
        return add("Relu", {add(op, inputs, some_sliding())});
      }
    }
  }

  Message some_sliding() {
    const Message strides = list_attribute("strides", {random_.between(1, 2)});
    return strides + (random_.one_in(4) ? text_attribute("auto_pad", "SAME_UPPER") : list_attribute("pads", {1, 1}));
  }

  Name on_integers(const Name& x, int axis) {
    const Name sums =
        add("ReduceSum", {x, list({(axis + 1) % 3 * 1.0, (axis + 2) % 3 * 1.0})}, attribute("keepdims", 0));
    const Name flags = add("Greater", {sums, number(0)});
    if (random_.one_in(2)) return add("Compress", {x, flags}, attribute("axis", axis));
    return add("Unsqueeze", {add("NonZero", {add("Greater", {x, number(1)})}), list({1.0 * axis})});
  }

  // Reverses an axis by its elements' indices.
  Name reindexed(const Name& x, int axis) {
    const Name last = add("Sub", {add("Squeeze", {extent(x, axis)}), number(1)});
    const Name line = add("Range", {last, number(-1), number(-1)});
    const Name places = add("Expand", {add("Reshape", {line, only_at(axis, list({-1}), 1)}), add("Shape", {x})});
    switch (random_.between(0, 2)) {
      case 0:
        return add("GatherElements", {x, places}, attribute("axis", axis));
      case 1:
        return add("ScatterElements", {x, places, add("Neg", {x})}, attribute("axis", axis));
      default: {
        const Name tuples = add("Transpose", {add("NonZero", {add("Greater", {places, number(0)})})});
        return add("ScatterND", {x, tuples, add("Neg", {add("GatherND", {x, tuples})})});
      }
    }
  }

  Name step(const Name& x) {
    const int axis = random_.pick({0, 1, 2, 2});
    switch (random_.between(0, 18)) {
      case 0:
        return reshape(x);
      case 1:
        return slice(x, axis);
      case 2:
        return add("Expand", {reduced(x, axis), only_at(axis, some_count(axis), 1)});
      case 3:
        return add("Add", {x, positions(x, axis)});
      case 4:
        return add("Pad", {x, joined({only_at(axis, some_count(axis), 0), list({0, 0, random_.pick({0.0, 2.0})})})});
      case 5:
        return split(x, axis);
      case 6:
        return add("Tile", {x, only_at(axis, random_.one_in(2) ? some_count(axis) : list({2}), 1)});
      case 7:
        return add("Trilu", {x, add("Squeeze", {some_size(axis)})});
      case 8:
        return add("Transpose", {x}, list_attribute("perm", random_.pick<Dims>({{0, 2, 1}, {2, 0, 1}, {1, 0, 2}})));
      case 9:
        return add("Sub", {x, reduced(x, axis)});
      case 10:
        return add("CumSum", {x, number(axis)});
      case 11:
        return joined({x, add("Neg", {x})}, axis);
      case 12:
        return add("Mul", {x, fitted(fitted(fitted("y", 0, extent(x, 0)), 1, list({1})), 2, extent(x, 2))});
      case 13:
      case 14:
        return reindexed(x, axis);
      default:
        return type_ == kFloat ? on_floats(x, axis) : random_.one_in(2) ? on_integers(x, axis) : reshape(x);
    }
  }

  int type_;
  Random random_;
  Message graph_;
  std::string operators_;
  std::vector<Name> tensors_{"x", "y"};
  int names_ = 0;
};

}  // namespace

RandomOnnx random_onnx(DataType type, std::uint32_t seed, const std::vector<Shape>& shapes) {
  return OnnxGenerator(type, seed).generate(shapes);
}

}  // namespace trefoil::test
