// CLBlast's float GEMM, where the system has that library. Only the tuner ever picks it.
#pragma once

#include <mutex>

#include "backend/device.h"
#include "opencl/driver.h"

namespace trefoil::opencl {

class Clblast {
 public:
  /// c[rows, columns] = a[rows, depth] times the transpose of b[columns, depth]
  struct Product {
    std::size_t rows;
    std::size_t columns;
    std::size_t depth;
  };

  Clblast() = default;
  Clblast(const Clblast&) = delete;
  Clblast& operator=(const Clblast&) = delete;
  ~Clblast();

  /// Opens the library on the first call.
  bool is_present();
  /// These two need it to be present.
  Result<std::size_t> scratch_bytes(cl_command_queue queue, const Product& product);
  /// Gives the event of the last kernel.
  Result<cl_event> multiply(cl_command_queue queue, const Product& product, Address a, Address b, Address c,
                            cl_mem scratch);

 private:
  std::once_flag opened_;
  void* multiply_ = nullptr;
  void* scratch_bytes_ = nullptr;
  void* clear_cache_ = nullptr;
  std::mutex mutex_;  // a product is several kernels with one scratch buffer
};

}  // namespace trefoil::opencl
