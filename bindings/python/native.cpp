// The compiled half of the Python module. It moves arrays by position; the package beside it deals with names, converts
// types, and lets only one thread at a time use a network.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <trefoil/trefoil.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>

namespace nb = nanobind;

namespace trefoil::python {
namespace {

using Extents = std::vector<std::int64_t>;

// Names come from files, which need not hold valid UTF-8.
nb::object text(const char* bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes, static_cast<Py_ssize_t>(std::strlen(bytes)), "replace"));
}

const char* exception_for(StatusCode code) {
  switch (code) {
    case StatusCode::InvalidArgument:
      return "InvalidArgumentError";
    case StatusCode::Unsupported:
      return "UnsupportedError";
    case StatusCode::BadFile:
      return "BadFileError";
    case StatusCode::OutOfMemory:
      return "OutOfMemoryError";
    case StatusCode::DeviceError:
      return "DeviceError";
    case StatusCode::Cancelled:
      return "CancelledError";
    default:
      return "Error";
  }
}

void check(const Status& status) {
  if (status.ok()) return;
  const nb::object type = nb::module_::import_("trefoil._errors").attr(exception_for(status.code()));
  PyErr_SetObject(type.ptr(), text(status.message()).ptr());
  throw nb::python_error();
}

template <class T>
T value_of(Result<T> result) {
  check(result.status());
  return *std::move(result);
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

nb::object numpy_type(DataType type) {
  const auto named = [](const char* name) { return nb::module_::import_("numpy").attr("dtype")(name); };
  switch (type) {
    case DataType::F32:
      return named("float32");
    case DataType::F16:
      return named("float16");
    case DataType::BF16:
      return named("uint16");  // NumPy has no bfloat16, so these are its bits.
    case DataType::QASYMM8:
    case DataType::U8:
      return named("uint8");
    case DataType::QASYMM8_SIGNED:
    case DataType::QSYMM8_PER_CHANNEL:
    case DataType::S8:
      return named("int8");
    case DataType::QSYMM16:
    case DataType::S16:
      return named("int16");
    case DataType::S32:
      return named("int32");
    case DataType::S64:
      return named("int64");
    case DataType::Bool:
      return named("bool");
    case DataType::Unknown:
      break;
  }
  return nb::none();
}

template <class Integer>
Shape shape_of(const Integer* extents, std::size_t rank) {
  Shape shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (rank > kMaxRank || extents[axis] < 0 || extents[axis] > std::numeric_limits<std::int32_t>::max()) {
      check({StatusCode::InvalidArgument, "a shape may have up to 8 axes, each of a length from 0 to 2^31 - 1"});
    }
    shape.push_back(static_cast<std::int32_t>(extents[axis]));
  }
  return shape;
}

nb::tuple as_tuple(const Dims& dims) {
  nb::list list;
  for (const std::int32_t each : dims) list.append(each);
  return nb::tuple(list);
}

/// The elements of a dense array, which cannot be freed or moved while this lasts.
class Elements {
 public:
  Elements() = default;
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;
  ~Elements() { PyBuffer_Release(&view_); }

  void borrow(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_ND) != 0) throw nb::python_error();
  }
  bool is_given() const { return view_.obj != nullptr; }
  void* data() const { return view_.buf; }
  std::size_t bytes() const { return view_.len; }
  Shape shape() const { return shape_of(view_.shape, view_.ndim); }

 private:
  Py_buffer view_{};
};

nb::list describe(Span<const Model::Port> ports) {
  nb::list list;
  for (const auto& [name, info, signature_name] : ports) {
    list.append(nb::make_tuple(text(name.c_str()), text(signature_name.c_str()), as_tuple(info.shape()),
                               numpy_type(info.data_type()), info.quantization().scale(),
                               info.quantization().zero_point()));
  }
  return list;
}

class Runner {
 public:
  /// `results` lists the outputs that `run` returns.
  Runner(const Context& context, const Model& model, const NetworkOptions& options, std::vector<bool> is_state,
         std::vector<std::size_t> results)
      : context_(context),
        is_state_(std::move(is_state)),
        results_(std::move(results)),
        make_array_(nb::module_::import_("numpy").attr("ndarray")) {
    check(without_gil([&] { return network_.configure(context, model, options); }));
  }

  /// `arrays` has None for a state that keeps its value.
  nb::list run(const nb::list& arrays) {
    is_cancelled_ = false;
    std::vector<Elements> inputs(network_.input_count());
    const std::vector<Shape> shapes = borrow(arrays, inputs);
    check(without_gil([&] {
      Status status = feed(inputs, shapes);
      // A resize can take long, and the network heeds only a cancel that comes during its run.
      if (status.ok() && is_cancelled_) status = {StatusCode::Cancelled, "the run was cancelled"};
      if (status.ok()) status = network_.run();
      return status.ok() && context_.backend() == Backend::OpenCL ? context_.finish() : status;
    }));
    nb::list outputs;
    for (const std::size_t index : results_) outputs.append(output(index));
    return outputs;
  }

  nb::list profile(const nb::list& arrays) {
    std::vector<Elements> inputs(network_.input_count());
    const std::vector<Shape> shapes = borrow(arrays, inputs);
    check(without_gil([&] { return feed(inputs, shapes); }));
    const std::vector<double> milliseconds = value_of(without_gil([&] { return network_.profile(); }));
    const Span<const Network::Node> nodes = network_.nodes();
    nb::list rows;
    for (std::size_t i = 0; i < std::min(nodes.size(), milliseconds.size()); ++i) {
      const Network::Node& node = nodes[i];
      rows.append(
          nb::make_tuple(text(node.name.c_str()), node.op, to_string(node.backend), node.kernel, milliseconds[i]));
    }
    return rows;
  }

  nb::object output(std::size_t index) {
    const Tensor& tensor = network_.output(index);
    nb::object& type = types_[tensor.info().data_type()];
    if (!type.is_valid()) type = numpy_type(tensor.info().data_type());
    const std::size_t bytes = tensor.info().element_count() * element_size(tensor.info().data_type());
    const nb::tuple shape = as_tuple(tensor.info().shape());
    nb::object array =
        bytes < kLargeOutput ? make_array_(shape, type) : make_array_(shape, type, block_for(index, bytes));
    Elements elements;
    elements.borrow(array);
    check(tensor.read(elements.data(), elements.bytes()));
    return array;
  }

  void reset() {
    check(network_.reset());
    has_run_ = false;
  }

  void cancel() {
    is_cancelled_ = true;
    network_.cancel();
  }

 private:
  static constexpr std::size_t kLargeOutput = 256 << 10;

  /// Memory for an output. The system clears fresh memory a page at a time, which for a large output takes several
  /// times as long as filling it. So a block is used again once no array refers to it. Each output keeps two, since a
  /// caller's loop often holds one result while it asks for the next.
  nb::object block_for(std::size_t index, std::size_t bytes) {
    auto& [newer, older] = blocks_[index];
    const auto is_free = [&](const nb::object& block) {
      return block.is_valid() && Py_REFCNT(block.ptr()) == 1 && nb::len(block) == bytes;
    };
    if (is_free(newer)) return newer;
    // An output that grows, as a cache does, would only keep dead blocks alive.
    if (newer.is_valid() && nb::len(newer) != bytes) newer.reset();
    std::swap(newer, older);
    if (!is_free(newer)) newer = make_array_(bytes, "uint8");
    return newer;
  }

  /// Gives the shapes to resize to, or none if no input has changed its shape.
  std::vector<Shape> borrow(const nb::list& arrays, std::vector<Elements>& inputs) {
    std::vector<Shape> shapes;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const nb::object array = arrays[i];
      if (array.is_none()) continue;
      inputs[i].borrow(array);
      const Shape shape = inputs[i].shape();
      if (shape == network_.input(i).info().shape()) continue;
      for (std::size_t each = shapes.size(); each < inputs.size(); ++each) {
        shapes.push_back(network_.input(each).info().shape());
      }
      shapes[i] = shape;
    }
    return shapes;
  }

  Status feed(const std::vector<Elements>& inputs, const std::vector<Shape>& shapes) {
    if (!shapes.empty() && has_run_ && network_.has_variables()) {
      return {StatusCode::InvalidArgument,
              "an input has another shape, which would lose the state that this model keeps between runs; call reset() "
              "first if that is meant"};
    }
    Status status = shapes.empty() ? Status() : network_.resize(shapes);
    for (std::size_t i = 0; i < inputs.size() && status.ok(); ++i) {
      if (!inputs[i].is_given()) continue;
      // The CPU reads an array where it lies. Every run binds it anew, so no array is read after it has been freed.
      const bool is_bound = context_.backend() != Backend::OpenCL && !is_state_[i];
      status = is_bound ? network_.input(i).import_memory(inputs[i].data(), inputs[i].bytes())
                        : network_.input(i).write(inputs[i].data(), inputs[i].bytes());
    }
    has_run_ = has_run_ || status.ok();
    return status;
  }

  Context context_;
  std::vector<bool> is_state_;
  std::vector<std::size_t> results_;
  Network network_;
  bool has_run_ = false;  ///< since the last reset
  std::atomic<bool> is_cancelled_ = false;
  nb::object make_array_;
  std::map<std::size_t, std::pair<nb::object, nb::object>> blocks_;  ///< by output
  std::map<DataType, nb::object> types_;
};

}  // namespace
}  // namespace trefoil::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter
NB_MODULE(_native, module) {
  using namespace trefoil;
  using namespace trefoil::python;

  module.attr("__version__") = TREFOIL_VERSION;

  nb::class_<Limits>(module, "Limits")
      .def(nb::init<>())
      .def_rw("tensor_bytes", &Limits::tensor_bytes)
      .def_rw("total_bytes", &Limits::total_bytes)
      .def_rw("nodes", &Limits::nodes)
      .def_rw("nesting", &Limits::nesting)
      .def_rw("iterations", &Limits::iterations);

  nb::class_<Model>(module, "Model")
      .def_static("load",
                  [](const nb::bytes& path, const Limits& limits) {
                    const std::string name(path.c_str(), path.size());
                    return value_of(without_gil([&] { return Model::load(name, limits); }));
                  })
      .def_static("from_memory",
                  [](const nb::bytes& file, const Limits& limits) {
                    return value_of(Model::from_memory(file.data(), file.size(), limits));
                  })
      .def("inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("outputs", [](const Model& model) { return describe(model.outputs()); })
      .def("open_axes", [](const Model& model, std::size_t input) { return as_tuple(model.open_axes(input)); });

  nb::enum_<Backend>(module, "Backend")
      .value("reference", Backend::Reference)
      .value("cpu", Backend::Cpu)
      .value("opencl", Backend::OpenCL);

  nb::class_<Context>(module, "Context")
      .def_static("create",
                  [](Backend backend, int threads, const nb::bytes& cache_directory, const std::string& tuning) {
                    ContextOptions options;
                    options.threads = threads;
                    options.cache_directory = cache_directory.c_str();
                    options.tuning = tuning;
                    return value_of(without_gil([&] { return Context::create(backend, options); }));
                  });

  nb::class_<NetworkOptions>(module, "Options")
      .def(nb::init<>())
      .def("set_shapes",
           [](NetworkOptions& options, const std::vector<Extents>& shapes) {
             options.input_shapes.clear();
             for (const Extents& each : shapes) options.input_shapes.push_back(shape_of(each.data(), each.size()));
           })
      .def_rw("taps", &NetworkOptions::taps)
      .def_rw("tied_inputs", &NetworkOptions::tied_inputs)
      .def_rw("half_precision", &NetworkOptions::half_precision)
      .def_rw("seed", &NetworkOptions::seed)
      .def_rw("cache_capacity", &NetworkOptions::cache_capacity);

  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const Context&, const Model&, const NetworkOptions&, std::vector<bool>, std::vector<std::size_t>>())
      .def("run", &Runner::run)
      .def("profile", &Runner::profile)
      .def("output", &Runner::output)
      .def("reset", &Runner::reset)
      .def("cancel", &Runner::cancel);
}
