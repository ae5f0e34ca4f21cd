// The official cuda_dnn.cc adds the address of a local variable to every
// offset in the params, and gives each bias the size of its matrix.
#ifndef TFWHEEL_OVERLAY_PORTS_PARAMS_REGIONS_H_
#define TFWHEEL_OVERLAY_PORTS_PARAMS_REGIONS_H_

namespace tfwheel {

// Describes the params only. It cannot be given to a forward or backward call.
class CorrectedRegions : public stream_executor::dnn::RnnDescriptor {
 public:
  CorrectedRegions(const RnnDescriptor& official, int64_t bias_bytes)
      : bytes_(official.ParamsSizeInBytes()),
        weights_(official.ParamsWeightRegions()),
        biases_(official.ParamsBiasRegions()) {
    // The params start with the first matrix.
    const int64_t address = weights_.front().offset;
    for (ParamsRegion& region : weights_) {
      // A projection's offset is computed another way, without the address.
      if (region.offset >= address) region.offset -= address;
    }
    for (ParamsRegion& region : biases_) {
      region = {region.offset - address, bias_bytes};
    }
  }

  int64_t ParamsSizeInBytes() const override { return bytes_; }
  ParamsRegions ParamsWeightRegions() const override { return weights_; }
  ParamsRegions ParamsBiasRegions() const override { return biases_; }

 private:
  int64_t bytes_;
  ParamsRegions weights_;
  ParamsRegions biases_;
};

}  // namespace tfwheel

#endif  // TFWHEEL_OVERLAY_PORTS_PARAMS_REGIONS_H_
