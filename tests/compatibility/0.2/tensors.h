// Tensors to and from lists of values.
#pragma once

#include <trefoil/trefoil.h>

#include <vector>

#include "check.h"

using Floats = std::vector<float>;

template <class T>
void write_values(trefoil::Tensor& tensor, const std::vector<T>& values) {
  CHECK(tensor.write(values.data(), values.size() * sizeof(T)).ok());
}

template <class T = float>
std::vector<T> values_in(const trefoil::Tensor& tensor) {
  std::vector<T> values(tensor.info().element_count());
  CHECK(tensor.read(values.data(), values.size() * sizeof(T)).ok());
  return values;
}

template <class T>
T value_of(trefoil::Result<T> result) {
  if (!result.ok()) fprintf(stderr, "%s\n", result.status().message());
  CHECK(result.ok());
  return std::move(*result);
}
