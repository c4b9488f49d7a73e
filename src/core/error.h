// Failures are a literal summary, which is all that firmware keeps, and details that a host appends to it.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <initializer_list>
#include <string_view>
#include <type_traits>

/// Returns from the caller if `expression`, a Status, is a failure.
#define TREFOIL_TRY(expression)                                                           \
  do {                                                                                    \
    if (::trefoil::Status try_status = (expression); !try_status.ok()) return try_status; \
  } while (false)

/// Declares `name` as the value of `expression`, a Result, or returns its failure from the caller.
#define TREFOIL_LET(name, expression)                     \
  auto name##_result = (expression);                      \
  if (!name##_result.ok()) return name##_result.status(); \
  auto& name = *name##_result  // NOLINT(bugprone-macro-parentheses): a declaration

namespace trefoil {

#ifdef TREFOIL_FREESTANDING

template <class... Details>
Status failure(StatusCode code, const char* summary, const Details&... /*details*/) {
  return {code, summary};
}

#else

/// Anything that a message can quote. It only refers to it, and so lasts until the end of the statement; with nothing
/// to construct or destroy, the hundreds of checks that name one stay small.
class Text {
 public:
  Text(const char* text) : kind_(Kind::Literal), object_(text) {}
  Text(const std::string_view& text) : kind_(Kind::View), object_(&text) {}
  Text(const std::string& text) : kind_(Kind::String), object_(&text) {}
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer> > >
  Text(Integer number) : kind_(std::is_signed_v<Integer> ? Kind::Signed : Kind::Unsigned), bits_(number) {}
  Text(double number) : kind_(Kind::Real), real_(number) {}
  Text(DataType type) : Text(to_string(type)) {}
  Text(const Dims& dims) : kind_(Kind::Dims), object_(&dims) {}
  Text(const QuantizationInfo& quantization) : kind_(Kind::Quantization), object_(&quantization) {}
  Text(const TensorInfo& info) : kind_(Kind::Descriptor), object_(&info) {}

  void append_to(std::string& text) const;

 private:
  enum class Kind { Literal, View, String, Signed, Unsigned, Real, Dims, Quantization, Descriptor };

  Kind kind_;
  union {
    const void* object_;
    std::uint64_t bits_;
    double real_;
  };
};

std::string join(std::initializer_list<Text> parts);

// With no memory for their message, these three give OutOfMemory instead.
Status failure_of(StatusCode code, const char* summary, std::initializer_list<Text> details) noexcept;

template <class... Details>
[[gnu::cold, gnu::noinline]] Status failure(StatusCode code, const char* summary, const Details&... details) noexcept {
  return failure_of(code, summary, {details...});
}

/// Says where a failure happened. Success passes through.
Status within(std::string_view place, const Status& status) noexcept;

#endif

template <class... Details>
Status invalid(const char* summary, const Details&... details) noexcept {
  return failure<std::decay_t<const Details>...>(StatusCode::InvalidArgument, summary, details...);
}

template <class... Details>
Status unsupported(const char* summary, const Details&... details) noexcept {
  return failure<std::decay_t<const Details>...>(StatusCode::Unsupported, summary, details...);
}

}  // namespace trefoil
