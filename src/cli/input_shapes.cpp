#include "cli/input_shapes.h"

#include <algorithm>
#include <cctype>

#include "cli/input_names.h"
#include "cli/terminal.h"
#include "graph/model_source.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

bool mentions(std::string name, std::initializer_list<const char*> words) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::any_of(words.begin(), words.end(),
                     [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// No format marks the batch. It is the axis of that name, else the first of several, unless its name says otherwise.
Axes find_batch(const std::vector<std::string>& names) {
  Axes batch;
  for (std::size_t axis = 0; axis < names.size(); ++axis) batch[axis] = mentions(names[axis], {"batch"});
  if (batch.none() && !names.empty()) {
    batch[0] = names.size() == 1 ? names[0] == "N" || names[0] == "n"
                                 : !mentions(names[0], {"seq", "time", "len", "frame", "token", "height", "width"});
  }
  return batch;
}

}  // namespace

DeclaredShape::DeclaredShape(const Model& model, std::size_t input)
    : input_name_(model.inputs()[input].name),
      extents_(model.inputs()[input].info.shape()),
      axis_names_(detail::Access::source(model).input_hints[input].open_axes) {
  axis_names_.resize(extents_.rank());
  for (int axis = 0; axis < extents_.rank(); ++axis) open_[axis] = !axis_names_[axis].empty();
  batch_ = find_batch(axis_names_);
}

void DeclaredShape::note_extents(const Shape& shape, NamedExtents& known) const {
  for (int axis = 0; axis < extents_.rank(); ++axis) {
    if (open_[axis] && axis_names_[axis] != "?") known.emplace(axis_names_[axis], shape[axis]);
  }
}

std::optional<Shape> DeclaredShape::with_extents(const NamedExtents& known) const {
  Shape shape = extents_;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (const auto found = known.find(axis_names_[axis]); found != known.end()) {
      shape[axis] = found->second;
    } else if (open_[axis] && !batch_[axis] && shape[axis] <= 1) {
      return std::nullopt;
    }
  }
  return shape;
}

bool DeclaredShape::admits(const Shape& shape) const {
  if (shape.rank() != extents_.rank() || shape.overflowed()) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!open_[axis] && shape[axis] != extents_[axis]) return false;
  }
  return true;
}

std::string DeclaredShape::text() const {
  std::string list;
  for (int axis = 0; axis < extents_.rank(); ++axis) {
    list += join({axis > 0 ? ", " : "", open_[axis] ? printable(axis_names_[axis]) : join({extents_[axis]})});
  }
  return "[" + list + "]";
}

Status DeclaredShape::ask_for_shape() const {
  return invalid("the model leaves a size open", "input '", printable(input_name_), "' is ", text(), "; give --shape ",
                 printable(input_name_), "=N,N...");
}

std::string list_inputs(const Model& model) {
  std::string lines;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    const Model::Port& port = model.inputs()[i];
    lines += join({"\n  '", printable(port.name), "': ", port.info.data_type(), " ", DeclaredShape(model, i).text()});
  }
  return lines;
}

Result<AskedShapes> match_shapes(const Model& model, const std::vector<ShapeOption>& options) {
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const ShapeOption& option : options) names.push_back(option.input);
  TREFOIL_LET(matches, match_inputs("--shape", model, names));
  AskedShapes asked(matches.size());
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const std::optional<std::size_t> match = matches[i];
    if (!match) continue;
    const Shape& shape = options[*match].shape;
    if (shape.rank() != model.inputs()[i].info.shape().rank()) {
      return invalid("wrong rank", "input ", i, " '", printable(model.inputs()[i].name), "' was given shape ", shape,
                     "; the model declares ", DeclaredShape(model, i).text());
    }
    asked[i] = shape;
  }
  return asked;
}

Result<std::vector<Shape>> require_shapes(const Model& model, const std::vector<ShapeOption>& options) {
  TREFOIL_LET(asked, match_shapes(model, options));
  NamedExtents known;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    if (const std::optional<Shape>& shape = asked[i]) DeclaredShape(model, i).note_extents(*shape, known);
  }
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const DeclaredShape declared(model, i);
    const std::optional<Shape> shape = asked[i] ? asked[i] : declared.with_extents(known);
    if (!shape) {
      const std::string others = asked.size() > 1 ? "; the inputs are" + list_inputs(model) : "";
      return Status(StatusCode::InvalidArgument, declared.ask_for_shape().message() + others);
    }
    shapes.push_back(*shape);
  }
  return shapes;
}

}  // namespace trefoil::cli
