// The matrices of Winograd's F(4x4, 3x3). The points are 0, +-NEAR, +-FAR and infinity, which round less than the
// usual whole numbers. They are code and not tables, so they cost no loads.

#define NEAR M_SQRT1_2_F
#define FAR M_SQRT2_F

static float among(int i, float a, float b, float c, float d, float e, float f) {
  return i == 0 ? a : i == 1 ? b : i == 2 ? c : i == 3 ? d : i == 4 ? e : f;
}

static float input_factor(int point, int pixel) {
  return among(point, among(pixel, 1, 0, -2.5f, 0, 1, 0),    //
               among(pixel, 0, -2 * NEAR, -2, NEAR, 1, 0),   //
               among(pixel, 0, 2 * NEAR, -2, -NEAR, 1, 0),   //
               among(pixel, 0, -FAR / 2, -0.5f, FAR, 1, 0),  //
               among(pixel, 0, FAR / 2, -0.5f, -FAR, 1, 0),  //
               among(pixel, 0, 1, 0, -2.5f, 0, 1));
}

static float power_of(int point, int exponent) {
  const float base = among(point, 0, NEAR, -NEAR, FAR, -FAR, 0);
  const float square = among(point, 0, 0.5f, 0.5f, 2, 2, 0);
  return (exponent & 1 ? base : 1) * (exponent & 2 ? square : 1);
}

static float weight_factor(int point, int tap) {
  if (point == 5) return tap == 2;
  return power_of(point, tap) * among(point, 1, -2.0f / 3, -2.0f / 3, 1.0f / 6, 1.0f / 6, 0);
}

static float output_factor(int pixel, int point) { return point == 5 ? pixel == 3 : power_of(point, pixel); }
