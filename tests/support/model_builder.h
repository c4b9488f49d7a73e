// Writes small .tflite files. The numbers come from TFLite's schema, and not from the loader under test.
#pragma once

#include <trefoil/model.h>
#include <trefoil/ops.h>

#include <memory>
#include <string>
#include <vector>

#include "support/values.h"

namespace trefoil::test {

enum class Opcode {
  Add = 0,
  AveragePool = 1,
  Concatenation = 2,
  Conv = 3,
  DepthwiseConv = 4,
  Dequantize = 6,
  FullyConnected = 9,
  LshProjection = 15,
  MaxPool = 17,
  Mul = 18,
  Relu = 19,
  ReluMinus1To1 = 20,
  Relu6 = 21,
  Reshape = 22,
  Rnn = 24,
  Softmax = 25,
  Svdf = 27,
  SkipGram = 30,
  Custom = 32,
  Pad = 34,
  Mean = 40,
  SequenceLstm = 44,
  Split = 49,
  PRelu = 54,
  Neg = 59,
  PadWithValue = 60,
  Slice = 65,
  Tile = 69,
  ExpandDims = 70,
  ShapeOf = 77,
  ZerosLike = 93,
  MirrorPad = 100,
  SplitV = 102,
  Quantize = 114,
  CallOnce = 129,
  VarHandle = 142,
  ReadVariable = 143,
  AssignVariable = 144,
};

enum class Fused { None, Relu, ReluMinus1To1, Relu6 };

struct Sliding {
  bool is_valid = false;  ///< rather than SAME
  Size2D stride{};
  Size2D dilation{};
  Fused activation = Fused::None;
};

/// A table of builtin options.
struct Options {
  struct Field {
    int number;
    int bytes;
    std::int32_t value;
  };

  static Options conv(const Sliding& sliding);
  static Options depthwise(const Sliding& sliding);
  static Options pool(const Sliding& sliding, Size2D window);
  static Options add(Fused activation);
  static Options concatenation(int axis);

  std::uint8_t kind = 0;
  std::vector<Field> fields{};
  std::string shared_name{};  ///< of a VAR_HANDLE
};

/// Tensors are known by their index, and -1 leaves an input out.
class ModelBuilder {
 public:
  using Ids = std::vector<std::int32_t>;

  static std::string name(int tensor) { return "t" + std::to_string(tensor); }

  int input(const TensorInfo& info);
  int constant(const TensorInfo& info, const Values& values, int channel_axis = 0);
  int integers(const Values& values);
  /// A variable tensor, for the state of a recurrent operator.
  int variable(const TensorInfo& info);
  /// A node with any number of outputs.
  Ids node_with_outputs(Opcode code, const Ids& inputs, const std::vector<TensorInfo>& outputs,
                        const Options& options = {});
  Ids custom_with_outputs(const std::string& name, const Ids& inputs, const std::vector<TensorInfo>& outputs,
                          const Bytes& options = {});
  /// Of the resource variable with this name.
  int handle(const std::string& shared_name);
  void assign(int handle, int value) { node_with_outputs(Opcode::AssignVariable, {handle, value}, {}); }
  /// Makes `graph` the file's second, and adds a node that calls it.
  void call_once(const ModelBuilder& graph);
  /// Each returns the node's output.
  int node(Opcode code, const Ids& inputs, const TensorInfo& output, const Options& options = {});
  int custom(const std::string& name, const Ids& inputs, const TensorInfo& output, const Bytes& options = {});
  /// Zeros around an image, or `value` if that is a tensor.
  int pad(int image, const Dims& before, const Dims& after, int value = -1);

  TensorInfo info(int tensor) const { return tensors_[tensor].info; }
  /// The names of all that nodes write.
  std::vector<std::string> computed() const;

  Bytes file(const Ids& outputs) const;
  /// Throws, and so fails the test, if the file does not load.
  Model model(const Ids& outputs) const;

 private:
  struct StoredTensor {
    TensorInfo info;
    Bytes data{};
    int channel_axis = 0;
    bool is_variable = false;
  };
  struct StoredNode {
    Opcode code;
    Ids inputs;
    Ids outputs;
    Options options;
    std::string custom_name{};
    Bytes custom_options{};
  };
  class Writer;

  int add(StoredTensor tensor);

  std::vector<StoredTensor> tensors_;
  std::vector<StoredNode> nodes_;
  Ids inputs_;
  std::shared_ptr<const ModelBuilder> called_;
};

}  // namespace trefoil::test
