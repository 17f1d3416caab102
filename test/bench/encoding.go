package main

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
)

// encoding appends the body for a batch, and returns the headers that describe it.
type encoding func(dst []byte, s *shape, batch []event) (body []byte, headers string)

// httpRequests encodes the workload as POSTs.
func (w workload) httpRequests() []request {
	encode := w.encoding
	if encode == nil {
		encode = asArray
	}
	var body []byte
	return w.requests(func(dst []byte, batch []event) []byte {
		var headers string
		body, headers = encode(body[:0], &w.shape, batch)
		return fmt.Appendf(dst, "POST /v1/events HTTP/1.1\r\nHost: 127.0.0.1\r\n%s\r\nContent-Length: %d\r\n\r\n%s", headers, len(body), body)
	})
}

func (s *shape) appendJSON(dst []byte, e *event) []byte {
	dst = e.appendID(append(append(dst, `{"messageId":"`...), s.idPrefix...))
	dst = append(append(dst, `","signCode":"`...), signCode(e.series)...)
	dst = appendCents(append(dst, `","value":`...), int64(e.cents))
	dst = strconv.AppendInt(append(dst, `,"timestamp":`...), e.millis, 10)
	if s.customers > 0 {
		dst = append(strconv.AppendInt(append(dst, `,"customer":"c`...), int64(e.customer), 10), '"')
	}
	if s.models > 0 {
		dst = append(strconv.AppendInt(append(dst, `,"model":"m`...), s.model(e), 10), '"')
	}
	return append(append(dst, s.fields...), '}')
}

func appendArray(dst []byte, batch []event, appendEvent func([]byte, *event) []byte) []byte {
	dst = append(dst, '[')
	for i := range batch {
		dst = append(appendEvent(dst, &batch[i]), ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}

func asArray(dst []byte, s *shape, batch []event) ([]byte, string) {
	return appendArray(dst, batch, s.appendJSON), "Content-Type: application/json"
}

func asNDJSON(dst []byte, s *shape, batch []event) ([]byte, string) {
	for i := range batch {
		dst = append(s.appendJSON(dst, &batch[i]), '\n')
	}
	return dst, "Content-Type: application/x-ndjson"
}

func asGzip(dst []byte, s *shape, batch []event) ([]byte, string) {
	plain, headers := asNDJSON(nil, s, batch)
	body := bytes.NewBuffer(dst)
	deflater := gzip.NewWriter(body)
	_, _ = deflater.Write(plain) // a Buffer takes anything
	_ = deflater.Close()
	return body.Bytes(), headers + "\r\nContent-Encoding: gzip"
}

func asCloudEvents(dst []byte, _ *shape, batch []event) ([]byte, string) {
	return appendArray(dst, batch, func(dst []byte, e *event) []byte {
		return fmt.Appendf(dst, `{"specversion":"1.0","id":%q,"source":"/shop","type":%q,"time":%q,"data":{"value":%s}}`,
			e.appendID(nil), signCode(e.series), time.UnixMilli(e.millis).UTC().Format(time.RFC3339Nano), appendCents(nil, int64(e.cents)))
	}), "Content-Type: application/cloudevents-batch+json"
}
