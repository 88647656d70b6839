/* Carries a request that Rust encodes over one of librdkafka's connections, and hands back the reply's bytes.
 *
 * librdkafka has no public call for this. It is in C so that the compiler checks it against librdkafka's own headers.
 */

#include "rdkafka_int.h"
#include "rdkafka_broker.h"

/* The same as `Exchange` in exchange.rs. Both functions are called on a thread of librdkafka's, or on the sender's. */
typedef struct exchange {
    int16_t api_key, oldest_version, newest_version;
    /* Called at most once, when the connection is up. Returns null if the request does not fit that version. */
    const void *(*encode)(struct exchange *, int16_t version, size_t *size);
    /* Called once, and last. `reply` is all that follows the correlation id, and is lent for the call. */
    void (*finish)(struct exchange *, int error, const void *reply, size_t size);
} exchange;

static rd_kafka_resp_err_t make(rd_kafka_broker_t *broker, rd_kafka_buf_t *request, void *opaque) {
    exchange *it = opaque;
    size_t size = 0;
    int16_t version =
        rd_kafka_broker_ApiVersion_supported(broker, it->api_key, it->oldest_version, it->newest_version, NULL);
    const void *body = version < 0 ? NULL : it->encode(it, version, &size);
    if (!body)
        return RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
    rd_kafka_buf_write(request, body, size);
    rd_kafka_buf_ApiVersion_set(request, version, 0);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void answered(rd_kafka_t *client, rd_kafka_broker_t *broker, rd_kafka_resp_err_t error, rd_kafka_buf_t *reply,
                     rd_kafka_buf_t *request, void *opaque) {
    exchange *it = opaque;
    size_t size = reply ? rd_slice_remains(&reply->rkbuf_reader) : 0;
    /* librdkafka receives each reply into one piece of memory. */
    it->finish(it, error, size ? rd_slice_ensure_contig(&reply->rkbuf_reader, size) : NULL, size);
}

void lagtop_exchange(rd_kafka_t *client, int32_t broker_id, exchange *it) {
    rd_kafka_rdlock(client);
    rd_kafka_broker_t *broker = rd_kafka_broker_find_by_nodeid(client, broker_id);
    rd_kafka_rdunlock(client);
    if (!broker) {
        it->finish(it, RD_KAFKA_RESP_ERR__TRANSPORT, NULL, 0);
        return;
    }
    /* Not marked as flexible, so that librdkafka neither writes nor skips any tagged fields. */
    rd_kafka_buf_t *request = rd_kafka_buf_new_request(broker, it->api_key, 1, 0);
    rd_kafka_buf_set_maker(request, make, it, NULL);
    rd_kafka_broker_buf_enq_replyq(broker, request, RD_KAFKA_NO_REPLYQ, answered, it);
    rd_kafka_broker_destroy(broker);
}
