// What the rows make. Each compiles all that it needs, and none waits on the queue.
#pragma once

#include <string>

#include "backend/kernel.h"
#include "opencl/opencl_device.h"
#include "ops/general_plans.h"
#include "ops/recurrent_plans.h"

namespace trefoil::opencl {

// elementwise.cpp
Result<KernelPointer> make_binary(OpenCLDevice& device, const BinaryPlan& plan, const std::string& name);
Result<KernelPointer> make_move(OpenCLDevice& device, const MapPlan& plan, const std::string& name);
Result<KernelPointer> make_map(OpenCLDevice& device, const MapPlan& plan, const std::string& name);

// general.cpp
/// The program for plain numbers of one type, with `more` build options.
ProgramSource on_numbers(const Source& source, DataType stored, const std::string& more = "");
Result<KernelPointer> make_formula(OpenCLDevice& device, const FormulaPlan& plan, const std::string& name);
Result<KernelPointer> make_requantize(OpenCLDevice& device, const RequantizePlan& plan, const std::string& name);

// image.cpp
Result<KernelPointer> make_pool(OpenCLDevice& device, const PoolPlan& plan, const std::string& name);
Result<KernelPointer> make_resize(OpenCLDevice& device, const ResizePlan& plan, const std::string& name);

// indexing.cpp
Result<KernelPointer> make_gather(OpenCLDevice& device, const GatherPlan& plan, const std::string& name);
Result<KernelPointer> make_scatter(OpenCLDevice& device, const ScatterPlan& plan, const std::string& name);

// recurrent.cpp
Result<KernelPointer> make_recurrent(OpenCLDevice& device, const RecurrentPlan& plan, const std::string& name);
Result<KernelPointer> make_svdf(OpenCLDevice& device, const SvdfPlan& plan, const std::string& name);

// reduce.cpp
Result<KernelPointer> make_reduce(OpenCLDevice& device, const ReducePlan& plan, const std::string& name);
Result<KernelPointer> make_rank(OpenCLDevice& device, const TopKPlan& plan, const std::string& name);

// reduction.cpp
Result<KernelPointer> make_mean(OpenCLDevice& device, const MeanPlan& plan, const std::string& name);
Result<KernelPointer> make_softmax(OpenCLDevice& device, const SoftmaxPlan& plan, const std::string& name);

}  // namespace trefoil::opencl
