// A model's file fixes each axis of an input or leaves it open. Data sizes open axes; only --shape changes others.
#pragma once

#include <trefoil/model.h>

#include <bitset>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trefoil::cli {

using Axes = std::bitset<kMaxRank>;
using NamedExtents = std::map<std::string, std::int32_t>;

/// The shape of an input as the file declares it.
class DeclaredShape {
 public:
  DeclaredShape(const Model& model, std::size_t input);

  /// An open axis is 1 here, unless the file suggests another extent.
  const Shape& extents() const { return extents_; }
  Axes open_axes() const { return open_; }
  /// Whether the first axis counts samples: it is an open batch, or is fixed at 1.
  bool starts_with_batch() const { return extents_.rank() > 0 && (open_[0] ? batch_[0] : extents_[0] == 1); }
  /// Whether an axis other than the batch is open.
  bool has_open_size() const { return (open_ & ~batch_).any(); }
  /// Whether such an axis has no suggested extent either.
  bool lacks_size() const { return !with_extents({}); }
  /// Whether `shape` differs only in open axes.
  bool admits(const Shape& shape) const;

  /// ONNX gives axes that are equally long the same name. Adds the named axes, with their extents in `shape`.
  void note_extents(const Shape& shape, NamedExtents& known) const;
  /// With these extents for named axes, or nothing if a size is still lacking.
  std::optional<Shape> with_extents(const NamedExtents& known) const;

  /// Such as "[batch, 3, ?, ?]".
  std::string text() const;
  Status ask_for_shape() const;
  /// Says so on stderr if `with_extents` takes an axis for the batch that could as well be a length.
  void announce_batch(const NamedExtents& known) const;

 private:
  std::string input_name_;
  Shape extents_;
  std::vector<std::string> axis_names_;
  Axes open_;
  Axes batch_;
};

/// A line for each input, with its name, type and declared shape. Each begins with a line break.
std::string list_inputs(const Model& model);

/// One --shape.
struct ShapeOption {
  std::string input;  ///< empty if it goes by order
  Shape shape;
};

/// For each of the model's inputs, the shape that the user asked for, if any.
using AskedShapes = std::vector<std::optional<Shape>>;
Result<AskedShapes> match_shapes(const Model& model, const std::vector<ShapeOption>& options);

/// A shape for each input, for a command that has no data to take sizes from. Asks for --shape if one is lacking.
Result<std::vector<Shape>> require_shapes(const Model& model, const std::vector<ShapeOption>& options);

}  // namespace trefoil::cli
