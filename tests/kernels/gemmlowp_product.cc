// gemmlowp's own product and output stage, in its usual layout, for tests to compare with.
#include <gemmlowp/public/gemmlowp.h>

extern "C" void product(const std::uint8_t *a, const std::uint8_t *b, const std::int32_t *bias,
                        std::uint8_t *c, int m, int k, int n, int a_zero, int b_zero,
                        int multiplier, int shift, int zero) {
  using namespace gemmlowp;
  const MatrixMap<const std::uint8_t, MapOrder::RowMajor> left(a, m, k);
  const MatrixMap<const std::uint8_t, MapOrder::ColMajor> right(b, k, n);
  MatrixMap<std::uint8_t, MapOrder::ColMajor> result(c, m, n);
  using Bias = VectorMap<const std::int32_t, VectorShape::Col>;
  const auto stages = std::make_tuple(OutputStageBiasAddition<Bias>{Bias(bias, m)},
                                      OutputStageQuantizeDownInt32ByFixedPoint{multiplier, shift, zero},
                                      OutputStageSaturatingCastToUint8{});
  GemmContext context;
  GemmWithOutputPipeline<std::uint8_t, std::uint8_t, DefaultL8R8BitDepthParams>(
      &context, left, right, &result, -a_zero, -b_zero, stages);
}
