// The epilogue alone, for float sums that another library has left in the output.
#include "common/epilogue.cl"

kernel void finish(uint items, EPILOGUE_CONSTANTS, EPILOGUE_TENSORS) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, epilogue.channels);
  const Outlet outlet = OPEN_OUTLET(lanes.first, lanes.left);
  emit(epilogue, outlet, load_lanes(outlet.output + lanes.row * epilogue.channels, 1, lanes.left), lanes.row);
}
