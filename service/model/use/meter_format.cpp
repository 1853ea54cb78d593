// The stored form of a JobMeter, which is CBOR. What tells only of the last round is not kept, but the
// processor counter is, so that the time while besd was away still counts.
#include "common/json.h"
#include "service/model/use/job_meter.h"

template <>
struct nlohmann::adl_serializer<besd::Duration> {
  static void to_json(json& out, besd::Duration length) { out = length.count(); }
  static void from_json(const json& in, besd::Duration& length) {
    length = besd::Duration(in.get<std::int64_t>());
  }
};

namespace besd {

BESD_JSON_MEMBERS(ProcessorTime, user, system)
BESD_JSON_MEMBERS(UseSeries, step, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(NodeMeter, node, last_at, was_listed, sees_gpu_users, counter,
                                                unlisted_for, processor_time, processors_measured_for,
                                                peak_memory_bytes, mapped_file_bytes, memory_measured_for,
                                                gpus_busy, gpus_measured, gpus_in_use, gpu_users_seen_for,
                                                peak_gpu_memory_bytes, counter_id,
                                                peak_memory_with_cache_bytes)

std::string JobMeter::encode() const {
  return pack({{"started", started_.time_since_epoch()},
               {"nodes", nodes_},
               {"last_round_at", last_round_at_},
               {"peak_memory_bytes", peak_memory_bytes_},
               {"peak_gpu_memory_bytes", peak_gpu_memory_bytes_},
               {"series", series_}});
}

std::optional<JobMeter> JobMeter::decode(std::string_view bytes) {
  try {
    const Json json = unpack(bytes);
    JobMeter meter(Time(json.at("started").get<Duration>()), {});
    json.at("nodes").get_to(meter.nodes_);
    json.at("last_round_at").get_to(meter.last_round_at_);
    json.at("peak_memory_bytes").get_to(meter.peak_memory_bytes_);
    json.at("peak_gpu_memory_bytes").get_to(meter.peak_gpu_memory_bytes_);
    json.at("series").get_to(meter.series_);
    if (meter.nodes_.empty() || meter.series_.step <= 0ms) return std::nullopt;
    return meter;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace besd
