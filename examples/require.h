// The examples' whole error handling. The library itself never prints and never exits.
#pragma once

#include <trefoil/status.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

inline void require(const trefoil::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(EXIT_FAILURE);
}

template <class T>
T require(trefoil::Result<T> result) {
  require(result.status());
  return *std::move(result);
}
