#include "cli/input_shapes.h"

#include <algorithm>
#include <cctype>

#include "cli/input_names.h"
#include "cli/terminal.h"
#include "graph/model_source.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

std::string in_lower_case(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

bool says_batch(const std::string& name) { return in_lower_case(name).find("batch") != std::string::npos; }

bool abbreviates_batch(const std::string& name) {
  const std::string word = in_lower_case(name);
  return word == "n" || word == "b" || word == "bs" || word == "bsz";
}

/// Whether an exporter made the name up, as with "unk__12", "DynamicDimension.0" and "s0", so that it says nothing.
bool is_placeholder(const std::string& name) {
  const std::string word = in_lower_case(name);
  const std::string stem = word.substr(0, word.find_last_not_of("-0123456789") + 1);
  return stem.empty() || stem == "?" || stem == "none" || stem == "unk__" || (stem == "s" && stem != word) ||
         stem.find("dynamic") != std::string::npos;
}

/// No format marks the batch. It is the axis of that name, else the first of several, unless that has another name.
Axes find_batch(const std::vector<std::string>& names) {
  Axes batch;
  for (std::size_t axis = 0; axis < names.size(); ++axis) batch[axis] = says_batch(names[axis]);
  if (batch.none() && !names.empty() && !names[0].empty()) {
    batch[0] = abbreviates_batch(names[0]) || (names.size() > 1 && is_placeholder(names[0]));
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
  std::string pattern;
  for (int axis = 0; axis < extents_.rank(); ++axis) {
    pattern += join({axis > 0 ? "," : "", open_[axis] ? "N" : join({extents_[axis]})});
  }
  return invalid("the model leaves a size open", "input '", printable(input_name_), "' is ", text(), "; give --shape ",
                 printable(input_name_), "=", pattern);
}

void DeclaredShape::announce_batch(const NamedExtents& known) const {
  // An input with more axes is an image, whose first is the batch in every layout.
  if (!batch_[0] || extents_.rank() >= 4 || says_batch(axis_names_[0]) || known.count(axis_names_[0]) > 0) return;
  diagnose({"assumed that the first axis of input '", printable(input_name_), "', ", text(), ", is a batch of ",
            extents_[0], "; --shape gives another size"});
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
    if (!asked[i]) declared.announce_batch(known);
    shapes.push_back(*shape);
  }
  return shapes;
}

}  // namespace trefoil::cli
