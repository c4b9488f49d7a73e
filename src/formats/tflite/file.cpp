#include "formats/tflite/file.h"
#include "formats/int4.h"

#include <algorithm>
#include <set>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/fixed_point.h"
#include "core/types.h"
#include "formats/tflite/composites.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/sparse.h"

namespace trefoil::tflite {
namespace {

using Table = FlatBuffer::Table;
using Bytes = Span<const std::byte>;

template <class... Details>
Status damaged(const Details&... details) {
  return failure(StatusCode::BadFile, "the model is truncated or damaged", details...);
}

struct StoredType {
  const char* name;
  DataType plain = DataType::Unknown;
  DataType scaled = plain;
};

// By type code.
constexpr StoredType kTypes[] = {
    {"FLOAT32", DataType::F32},
    {"FLOAT16", DataType::F16},
    {"INT32", DataType::S32},
    {"UINT8", DataType::U8, DataType::QASYMM8},
    {"INT64", DataType::S64},
    {"STRING"},
    {"BOOL", DataType::Bool},
    {"INT16", DataType::S16, DataType::QSYMM16},
    {"COMPLEX64", DataType::F32},
    {"INT8", DataType::S8, DataType::QASYMM8_SIGNED},
    {"FLOAT64"},
    {"COMPLEX128"},
    {"UINT64"},
    {"RESOURCE"},
    {"VARIANT"},
    {"UINT32"},
    {"UINT16"},
    {"INT4", DataType::S8, DataType::QASYMM8_SIGNED},
    {"BFLOAT16", DataType::BF16},
};

// Large files keep their weights after the FlatBuffer. An offset of 0 or 1 means that this one does not.
Result<Bytes> inside_or_after(Bytes file, Bytes inside, std::uint64_t offset, std::uint64_t size) {
  if (offset <= 1) return inside;
  if (offset > file.size() || size > file.size() - offset) {
    return damaged(size, " bytes at offset ", offset, " lie outside its ", file.size());
  }
  return Bytes(file.data() + offset, static_cast<std::size_t>(size));
}

// Scales on types that Trefoil treats as plain, such as those of a bias, say nothing new and are dropped.
// The exceptions are those of ops/scaled_integers.h.
Status read_descriptor(const Table& stored, FileTensor& tensor) {
  Shape shape;
  for (const std::int32_t extent : stored.numbers<std::int32_t>(schema::tensor::kShape)) shape.push_back(extent);
  tensor.has_rank = shape.rank() > 0 || stored.get(schema::tensor::kHasRank) != 0;
  const std::size_t code = stored.get(schema::tensor::kType);
  if (code >= std::size(kTypes)) return unsupported("unsupported data type", "code ", code);
  tensor.is_handle = code == schema::kResourceType;
  tensor.is_complex = code == schema::kComplexType;
  tensor.is_int4 = code == schema::kInt4Type;
  if (tensor.is_complex) shape.push_back(2);
  const StoredType& type = kTypes[code];
  if (type.plain == DataType::Unknown) return unsupported("unsupported data type", type.name);

  const Table quantization = stored.table(schema::tensor::kQuantization);
  const std::vector<float> scales = quantization.numbers<float>(schema::quantization::kScales);
  const std::vector<std::int64_t> zeros = quantization.numbers<std::int64_t>(schema::quantization::kZeroPoints);
  tensor.info = TensorInfo(shape, type.plain);
  if (const int kind = quantization.get(schema::quantization::kDetailsKind); kind != 0) {
    if (kind == schema::blockwise::kDetailsKind) return {};
    return unsupported("custom and multi-axis quantisation are not supported");
  }
  const bool is_scaled_result = type.plain == DataType::S32 && scales.size() == 1 && !tensor.is_stored;
  if (scales.empty() || (type.scaled == type.plain && !is_scaled_result)) return {};
  if (scales.size() == 1) {
    const auto zero_point = zeros.empty() ? 0 : saturate(zeros[0]);
    const bool is_offset = type.scaled == DataType::QSYMM16 && zero_point != 0;
    tensor.info = TensorInfo(shape, is_offset ? type.plain : type.scaled, {scales[0], zero_point});
    return {};
  }

  tensor.channel_axis = quantization.get(schema::quantization::kAxis);
  if (type.plain != DataType::S8 || std::any_of(zeros.begin(), zeros.end(), [](auto zero) { return zero != 0; })) {
    return unsupported("per-channel scales are supported only for INT8 with zero point 0");
  }
  if (tensor.channel_axis < 0 || tensor.channel_axis >= shape.rank() ||
      static_cast<std::size_t>(shape[tensor.channel_axis]) != scales.size()) {
    return invalid("the scales do not fit the shape", scales.size(), " along axis ", tensor.channel_axis, " of ",
                   shape);
  }
  tensor.info = TensorInfo(shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
  return {};
}

graph::Contents densified(const graph::Contents& stored, const std::shared_ptr<const SparseLayout>& layout,
                          const TensorInfo& info) {
  return [stored, layout, bytes = info.byte_size(), size = element_size(info.data_type())]() -> Result<Memory> {
    TREFOIL_LET(values, stored());
    TREFOIL_LET(dense, HostDevice::allocate_host(bytes));
    std::fill_n(dense.address().as(), bytes, std::byte{0});
    layout->expand(values.address().as(), size, dense.address().as());
    return dense;
  };
}

graph::Contents widened_int4(const graph::Contents& stored, std::size_t count) {
  return [stored, count]() -> Result<Memory> {
    TREFOIL_LET(packed, stored());
    TREFOIL_LET(wide, HostDevice::allocate_host(count));
    unpack_int4(packed.address().as<std::uint8_t>(), count, /*is_signed=*/true, wide.address().as<std::uint8_t>());
    return wide;
  };
}

Status read_contents(const Table& sparsity, Bytes data, ModelFile& source, FileTensor& tensor) {
  const std::size_t size = element_size(tensor.info.data_type());
  std::size_t bytes = tensor.info.byte_size();
  std::shared_ptr<const SparseLayout> layout;
  if (sparsity.exists()) {
    TREFOIL_LET(read, SparseLayout::read(sparsity, tensor.info.shape()));
    layout = std::make_shared<const SparseLayout>(std::move(read));
    bytes = layout->stored_count() * size;
    tensor.is_stored = true;
  }
  if (tensor.is_int4) {
    if (data.empty() || layout) return unsupported("INT4 is only for dense constants");
    bytes = divide_up<std::size_t>(bytes, 2);
  }
  if (!tensor.is_stored && bytes > 0) return {};
  if (data.size() < bytes) return damaged(tensor.info, " needs ", bytes, " bytes and has ", data.size());
  TREFOIL_LET(stored, source.contents({data.data(), bytes}, size));
  tensor.contents = layout           ? densified(stored, layout, tensor.info)
                    : tensor.is_int4 ? widened_int4(stored, tensor.info.element_count())
                                     : stored;
  return {};
}

Status read_tensor(const Table& stored, Bytes data, ModelFile& source, FileTensor& tensor) {
  tensor.is_stored = !data.empty();
  TREFOIL_TRY(read_descriptor(stored, tensor));
  if (stored.get(schema::tensor::kExternalBuffer) != 0) return unsupported("external buffers are not supported");
  TREFOIL_TRY(check_descriptor("it", tensor.info));
  TREFOIL_TRY(read_contents(stored.table(schema::tensor::kSparsity), data, source, tensor));
  tensor.is_variable = stored.get(schema::tensor::kIsVariable) != 0;
  return tensor.is_variable ? unsupported("a variable tensor may only be the state of a recurrent operator") : Status();
}

// Blocks name their scales and zero points among the graph's tensors, which must all have been read.
Status read_blocks(const Table& stored, const Subgraph& graph, FileTensor& tensor) {
  const Table quantization = stored.table(schema::tensor::kQuantization);
  if (quantization.get(schema::quantization::kDetailsKind) != schema::blockwise::kDetailsKind) return {};
  const Table details = quantization.table(schema::quantization::kDetails);
  const Shape& shape = tensor.info.shape();
  if (!tensor.is_stored || tensor.info.data_type() != DataType::S8 || shape.rank() != 2) {
    return unsupported("block-wise quantisation is only for constant matrices of INT4 or INT8", "got ", tensor.info);
  }
  Blocks blocks;
  blocks.size = details.get(schema::blockwise::kSize);
  const std::vector<std::int32_t> extents = details.numbers<std::int32_t>(schema::blockwise::kShape);
  if (!extents.empty() && extents != std::vector{1, blocks.size}) return unsupported("a block must lie in one row");
  if (blocks.size < 1 || shape[1] % blocks.size != 0) {
    return invalid("the block size must divide the rows", "got ", blocks.size, " for ", shape);
  }
  const Shape per_block{shape[0], shape[1] / blocks.size};
  const auto read = [&](schema::Int field, const char* name, bool (*is_type)(DataType), graph::Constant& list) {
    const auto index = static_cast<std::size_t>(details.get(field));
    if (index >= graph.tensors.size())
      return damaged(name, " are tensor ", details.get(field), " of ", graph.tensors.size());
    const FileTensor& given = graph.tensors[index];
    const bool fits = given.info.shape() == per_block || given.info.shape() == Shape{product(per_block)};
    if (!given.problem.ok() || !given.contents || !fits || !is_type(given.info.data_type())) {
      return invalid("the blocks need constant float scales, and any zero points must be constant integers", name,
                     " are ", given.info, "; expected the shape ", per_block);
    }
    list = {TensorInfo(per_block, given.info.data_type()), given.contents};
    return Status();
  };
  TREFOIL_TRY(read(schema::blockwise::kScales, "the scales", is_float, blocks.scales));
  // A writer that has no zero points says -1, or leaves the field at 0.
  const std::int32_t zeros = details.get(schema::blockwise::kZeroPoints);
  if (zeros != -1) {
    Status status = read(schema::blockwise::kZeroPoints, "the zero points", is_plain, blocks.zero_points);
    if (zeros != 0 && !status.ok()) return status;
  }
  tensor.blocks = std::make_shared<const Blocks>(std::move(blocks));
  return {};
}

void note_problem(const Status& problem, FileTensor& tensor) {
  if (!problem.ok()) tensor.problem = within(join({"tensor '", tensor.name, "'"}), problem);
}

Result<Bytes> buffer_data(const Table& buffer, const ModelFile& source) {
  return inside_or_after(source.bytes(), buffer.bytes(schema::buffer::kData), buffer.get(schema::buffer::kFileOffset),
                         buffer.get(schema::buffer::kSize));
}

// An import reads the options of nodes from the image, when the file may be gone.
void fetch_all_but_weights(const std::vector<Table>& buffers, ModelFile& source) {
  std::map<const std::byte*, std::size_t> holes;
  for (const Table& buffer : buffers) {
    const Result<Bytes> data = buffer_data(buffer, source);
    if (data.ok() && ModelFile::is_large(*data)) holes[data->data()] = data->size();
  }
  holes[source.bytes().end()] = 0;
  const std::byte* next = source.bytes().begin();
  for (const auto& [hole, size] : holes) {
    if (hole > next) source.fetch({next, static_cast<std::size_t>(hole - next)});
    next = std::max(next, hole + size);
  }
}

Status check_indices(const Subgraph& graph, const std::vector<std::int32_t>& indices, std::int32_t least) {
  for (const std::int32_t index : indices) {
    if (index < least || index >= static_cast<std::int64_t>(graph.tensors.size())) {
      return damaged("it refers to tensor ", index, " of ", graph.tensors.size());
    }
  }
  return {};
}

std::vector<std::int32_t> callees_of(int code, const Table& node) {
  const Table options = node.table(code == schema::kComposite ? schema::node::kSecondOptions : schema::node::kOptions);
  switch (code) {
    case schema::kIf:
      return {options.get(schema::kThenGraph), options.get(schema::kElseGraph)};
    case schema::kWhile:
      return {options.get(schema::kConditionGraph), options.get(schema::kBodyGraph)};
    case schema::kCallOnce:
      return {options.get(schema::kCalledGraph)};
    case schema::kComposite:
      return {options.get(schema::kDecomposition)};
    default:
      return {};
  }
}

// Reads each subgraph once, and after those that it calls.
class SubgraphReader {
 public:
  SubgraphReader(const Table& model, std::vector<Table> stored, ModelFile& source, graph::Budget& budget,
                 Subgraphs& callees)
      : stored_(std::move(stored)),
        buffers_(model.tables(schema::model::kBuffers)),
        codes_(model.tables(schema::model::kOperatorCodes)),
        source_(source),
        budget_(budget),
        callees_(callees) {}

  Status read(std::size_t index, Subgraph& graph) {
    TREFOIL_TRY(budget_.admit_nesting(static_cast<int>(unfinished_.size())));
    unfinished_.insert(index);
    const Table& stored = stored_[index];
    const std::vector<Table> tensors = stored.tables(schema::subgraph::kTensors);
    // Growing step by step would touch twice the memory. The budget has yet to admit a longer list than this.
    constexpr std::size_t kMostReserved = 1024;
    graph.tensors.reserve(std::min(tensors.size(), kMostReserved));
    for (const Table& tensor : tensors) TREFOIL_TRY(add_tensor(tensor, graph));
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      FileTensor& tensor = graph.tensors[i];
      if (tensor.problem.ok()) note_problem(read_blocks(tensors[i], graph, tensor), tensor);
    }
    for (const Table& node : stored.tables(schema::subgraph::kOperators)) TREFOIL_TRY(add_node(node, graph));
    graph.inputs = stored.numbers<std::int32_t>(schema::subgraph::kInputs);
    graph.outputs = stored.numbers<std::int32_t>(schema::subgraph::kOutputs);
    TREFOIL_TRY(check_indices(graph, graph.inputs, 0));
    TREFOIL_TRY(check_indices(graph, graph.outputs, 0));
    unfinished_.erase(index);
    // A callee that was read earlier, from higher up, has not been counted at this depth.
    TREFOIL_TRY(budget_.admit_nesting(graph.nesting));
    return inline_composites(graph, callees_, budget_);
  }

 private:
  Status add_tensor(const Table& stored, Subgraph& graph) {
    FileTensor& tensor = graph.tensors.emplace_back();
    tensor.name = stored.text(schema::tensor::kName);
    TREFOIL_TRY(budget_.spend(sizeof tensor + tensor.name.size()));
    const std::size_t index = stored.get(schema::tensor::kBuffer);
    if (index != 0 && index >= buffers_.size()) return damaged("a tensor uses buffer ", index, " of ", buffers_.size());
    TREFOIL_LET(data, index != 0 ? buffer_data(buffers_[index], source_) : Bytes());
    note_problem(read_tensor(stored, data, source_, tensor), tensor);
    return {};
  }

  Status add_node(const Table& stored, Subgraph& graph) {
    const std::size_t index = stored.get(schema::node::kCodeIndex);
    if (index >= codes_.size()) return damaged("a node uses operator code ", index, " of ", codes_.size());
    TREFOIL_TRY(budget_.count_node());
    FileNode& node = graph.nodes.emplace_back();
    node.code = std::max<std::int32_t>(codes_[index].get(schema::operator_code::kShortCode),
                                       codes_[index].get(schema::operator_code::kCode));
    node.custom_name = codes_[index].text(schema::operator_code::kCustomName);
    node.inputs = stored.numbers<std::int32_t>(schema::node::kInputs);
    node.outputs = stored.numbers<std::int32_t>(schema::node::kOutputs);
    node.intermediates = stored.numbers<std::int32_t>(schema::node::kIntermediates);
    node.options_kind = stored.get(schema::node::kOptionsKind);
    node.options_position = stored.table(schema::node::kOptions).position();
    TREFOIL_LET(custom, inside_or_after(source_.bytes(), stored.bytes(schema::node::kCustomOptions),
                                        stored.get(schema::node::kCustomOptionsOffset),
                                        stored.get(schema::node::kCustomOptionsSize)));
    node.custom_options = custom;
    if (node.code == schema::kComposite) {
      const Table options = stored.table(schema::node::kSecondOptions);
      node.custom_name = options.text(schema::composite::kName);
      node.custom_options = options.bytes(schema::composite::kAttributes);
    }
    TREFOIL_TRY(check_indices(graph, node.inputs, -1));
    TREFOIL_TRY(check_indices(graph, node.outputs, 0));
    TREFOIL_TRY(check_indices(graph, node.intermediates, -1));
    for (const std::int32_t number : callees_of(node.code, stored)) {
      TREFOIL_LET(called, callee(number));
      node.callees.push_back(number);
      graph.nesting = std::max(graph.nesting, called->nesting + 1);
    }
    return {};
  }

  Result<const Subgraph*> callee(std::int32_t number) {
    const auto index = static_cast<std::size_t>(number);
    if (index >= stored_.size()) return damaged("a node calls graph ", number, " of ", stored_.size());
    const auto [entry, is_new] = callees_.try_emplace(index);
    if (unfinished_.count(index) > 0) return damaged("graph ", index, " calls itself");
    if (is_new) TREFOIL_TRY(read(index, entry->second));
    return &entry->second;
  }

  std::vector<Table> stored_;
  std::vector<Table> buffers_;
  std::vector<Table> codes_;
  ModelFile& source_;
  graph::Budget& budget_;
  Subgraphs& callees_;
  std::set<std::size_t> unfinished_;  ///< the chain of calls from the main graph
};

void read_signature(const Table& model, File& file) {
  using namespace schema::signature;
  const auto read_names = [](const std::vector<Table>& ports, std::map<std::int32_t, std::string>& names) {
    for (const Table& port : ports) names.emplace(static_cast<std::int32_t>(port.get(kTensor)), port.text(kName));
  };
  for (const Table& signature : model.tables(schema::model::kSignatures)) {
    if (signature.get(kSubgraph) != 0) continue;
    read_names(signature.tables(kInputs), file.input_names);
    read_names(signature.tables(kOutputs), file.output_names);
    return;
  }
}

// A tensor may be listed any number of times, and each port has a copy of its names.
Status charge_ports(const File& file, const std::vector<std::int32_t>& ids,
                    std::map<std::int32_t, std::string>& aliases, graph::Budget& budget) {
  for (const std::int32_t id : ids) {
    TREFOIL_TRY(budget.spend(sizeof(Model::Port) + file.tensors[id].name.size() + aliases[id].size()));
  }
  return {};
}

Status read_model(FlatBuffer& buffer, ModelFile& source, graph::Budget& budget, File& file) {
  const Table model = buffer.root();
  const std::vector<Table> subgraphs = model.tables(schema::model::kSubgraphs);
  if (subgraphs.empty()) return damaged("it has no graph");
  if (const std::uint32_t version = model.get(schema::model::kVersion); version != 3) {
    return unsupported("unsupported .tflite version", "got ", version, "; accepted: 3");
  }
  fetch_all_but_weights(model.tables(schema::model::kBuffers), source);
  TREFOIL_TRY(SubgraphReader(model, subgraphs, source, budget, file.subgraphs).read(0, file));
  file.description = model.text(schema::model::kDescription);
  read_signature(model, file);
  TREFOIL_TRY(charge_ports(file, file.inputs, file.input_names, budget));
  return charge_ports(file, file.outputs, file.output_names, budget);
}

}  // namespace

int type_code(DataType type) {
  const DataType plain = type == DataType::Bool ? type : stored_as(type);
  const auto is_it = [&](const StoredType& stored) { return stored.plain == plain; };
  return static_cast<int>(std::find_if(std::begin(kTypes), std::end(kTypes), is_it) - kTypes);
}

Result<File> File::parse(ModelFile& stored, const Limits& limits) {
  File file;
  file.image = stored.image();
  if (file.image.bytes < 8) return damaged("it has only ", file.image.bytes, " bytes");
  FlatBuffer buffer(stored);
  graph::Budget budget(limits);
  const Status status = read_model(buffer, stored, budget, file);
  if (buffer.damaged()) return damaged("its ", file.image.bytes, " bytes fail the FlatBuffers verifier");
  TREFOIL_TRY(status);
  return file;
}

}  // namespace trefoil::tflite
