// Lets `validate` and `configure` take an operator's fields as ordinary, typed arguments. Nothing here is for users.
//
// A variadic template could forward the fields, but it cannot deduce a braced stride, and would refuse the int 1 for a
// float. So the types of the fields are read from the operator's struct, and a layer gets one overload for the first
// field, one for the first two, and so on.
#pragma once

#include <trefoil/camera.h>
#include <trefoil/compound_ops.h>

#include <cstddef>
#include <type_traits>

namespace trefoil::detail {

template <class... Each>
struct Types {};

// ---- The fields of a struct ----

struct AnyField {
  template <class Field>
  operator Field() const;
};

template <class Op, class Given, class = void>
inline constexpr bool kTakesAnotherField = false;
template <class Op, class... Given>
inline constexpr bool kTakesAnotherField<Op, Types<Given...>, std::void_t<decltype(Op{Given{}..., AnyField{}})>> = true;

template <class Op, class... Given>
constexpr std::size_t count_fields() {
  if constexpr (kTakesAnotherField<Op, Types<Given...>>) {
    return count_fields<Op, Given..., AnyField>();
  } else {
    return sizeof...(Given);
  }
}

template <class... Fields>
Types<Fields...> types_of(const Fields&... /*fields*/) {
  return {};
}

// C++17 has no packs in structured bindings, so each number of fields needs a line.
#define TREFOIL_IF_FIELDS(count, ...) \
  if constexpr (kCount == (count)) {  \
    const auto& [__VA_ARGS__] = op;   \
    return types_of(__VA_ARGS__);     \
  }

template <class Op>
auto field_types([[maybe_unused]] const Op& op) {
  constexpr std::size_t kCount = count_fields<Op>();
  static_assert(kCount <= 11, "add a line below for an operator with more fields");
  if constexpr (kCount == 0) return Types<>{};
  TREFOIL_IF_FIELDS(1, a)
  TREFOIL_IF_FIELDS(2, a, b)
  TREFOIL_IF_FIELDS(3, a, b, c)
  TREFOIL_IF_FIELDS(4, a, b, c, d)
  TREFOIL_IF_FIELDS(5, a, b, c, d, e)
  TREFOIL_IF_FIELDS(6, a, b, c, d, e, f)
  TREFOIL_IF_FIELDS(7, a, b, c, d, e, f, g)
  TREFOIL_IF_FIELDS(8, a, b, c, d, e, f, g, h)
  TREFOIL_IF_FIELDS(9, a, b, c, d, e, f, g, h, i)
  TREFOIL_IF_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  TREFOIL_IF_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
}

#undef TREFOIL_IF_FIELDS

/// An array cannot be passed by value, so this list stops before the first one.
Types<FrameLayout, Size2D, op::CameraToTensor::ColorSpace, std::optional<Region2D>, std::int32_t, bool,
      op::CameraToTensor::Filter, op::CameraToTensor::Fit, op::CameraToTensor::Layout, op::CameraToTensor::Order>
field_types(const op::CameraToTensor& op);

template <class Op>
using FieldsOf = decltype(field_types(std::declval<const Op&>()));

// ---- The overloads of a layer ----

/// A number or an enumerator that is a layer's only parameter. Were it passed as its own type, `{}` would make it 0,
/// instead of standing for the operator with its defaults.
template <class T>
class Scalar {
 public:
  Scalar(T value) : value_(value) {}
  /// One tensor too many must not turn into `true`.
  template <class Pointee>
  Scalar(Pointee* pointer) = delete;

  operator T() const { return value_; }

 private:
  T value_;
};

/// How a field is passed. `Of` is the type of the parameter, in an overload that may deduce an array's length.
template <class T>
struct Plain {
  template <std::size_t>
  using Of = T;
  static const T& field(const T& argument) { return argument; }
};

/// `{2, 2}` as the only parameter. It could also fill the whole operator, with a warning about missing braces, and an
/// array is the better match.
struct BracedSize {
  template <std::size_t kLength>
  using Of = std::int32_t[kLength];
  template <std::size_t kLength>
  static Size2D field(const std::int32_t (&sides)[kLength]) {
    static_assert(kLength == 2, "a size or a stride is {height, width}");
    return {sides[0], sides[1]};
  }
};

/// `Overload<Base, Op, Signature, Parameters...>` derives from Base, and adds the calls that make an Op of them.
template <template <class...> class Overload, class Base, class Op, class... Fields>
struct WithOverload {
  using Type = Overload<Base, Op, typename Op::Signature, Plain<Fields>...>;
};
template <template <class...> class Overload, class Base, class Op, class Only>
struct WithOverload<Overload, Base, Op, Only> {
  using Passed = std::conditional_t<std::is_arithmetic_v<Only> || std::is_enum_v<Only>, Scalar<Only>, Only>;
  using Usual = Overload<Base, Op, typename Op::Signature, Plain<Passed>>;
  using Type =
      std::conditional_t<std::is_same_v<Only, Size2D>, Overload<Usual, Op, typename Op::Signature, BracedSize>, Usual>;
};

/// Stacks an overload on Base for each further field in `Rest`.
template <template <class...> class Overload, class Base, class Op, class Given, class Rest>
struct WithFields {
  using Type = Base;
};
template <template <class...> class Overload, class Base, class Op, class... Given, class Next, class... Rest>
struct WithFields<Overload, Base, Op, Types<Given...>, Types<Next, Rest...>>
    : WithFields<Overload, typename WithOverload<Overload, Base, Op, Given..., Next>::Type, Op, Types<Given..., Next>,
                 Types<Rest...>> {};

/// A second operator that the layer of `Op` takes, which has the arguments of Arm Compute Library's function of that
/// name. It is an operator of its own so that a program which does not call it does not link it.
template <class Op>
struct Alternative {
  using Type = void;
};
#define TREFOIL_ALTERNATIVE(Op, Other) \
  template <>                          \
  struct Alternative<op::Op> {         \
    using Type = op::Other;            \
  };
TREFOIL_ALTERNATIVE(Add, ArithmeticAddition)
TREFOIL_ALTERNATIVE(Cast, DepthConvert)
TREFOIL_ALTERNATIVE(GEMMLowpCore, GEMMLowp)
TREFOIL_ALTERNATIVE(Multiply, PixelWiseMultiplication)
TREFOIL_ALTERNATIVE(Pooling, PaddedPooling)
TREFOIL_ALTERNATIVE(Subtract, ArithmeticSubtraction)
#undef TREFOIL_ALTERNATIVE

/// Base, with all the overloads of the layer of `Op`. They are templates, so that where braces could mean either a
/// field or the whole operator, Base's own call with the whole operator wins.
template <template <class...> class Overload, class Base, class Op, class Other = typename Alternative<Op>::Type>
struct WithAllOverloads {
  using Own = typename WithAllOverloads<Overload, Base, Op, void>::Type;
  using Defaults = typename WithOverload<Overload, Own, Other>::Type;
  using Whole = typename WithOverload<Overload, Defaults, Other, Other>::Type;
  using Type = typename WithFields<Overload, Whole, Other, Types<>, FieldsOf<Other>>::Type;
};
template <template <class...> class Overload, class Base, class Op>
struct WithAllOverloads<Overload, Base, Op, void> : WithFields<Overload, Base, Op, Types<>, FieldsOf<Op>> {};

}  // namespace trefoil::detail
