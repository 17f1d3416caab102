package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/rollupd/rollupd/internal/base/fault"
)

const (
	// maxJSONBytes bounds every body but events and plug-ins.
	maxJSONBytes = 4 << 20
	// maxBytesInFlight bounds the buffers of all bodies together.
	maxBytesInFlight = 256 << 20

	// A buffer grows fourfold as bytes arrive, from at most unprovenBytes, so a
	// client cannot hold much memory by only announcing a long body.
	smallestBuffer = 4 << 10
	unprovenBytes  = 256 << 10
	pooledSizes    = 6 // 4 KiB to 4 MiB
)

// Memory is the process's, so these are shared by every handler in it.
var (
	bytesInFlight = semaphore.NewWeighted(maxBytesInFlight)
	bufferPools   [pooledSizes]sync.Pool
	gzipReaders   = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// readBody returns the request's body, inflated if it is gzipped. limit applies
// both before and after inflating. The bytes are valid until release, which the
// caller must call once unless there is an error.
func readBody(c *gin.Context, limit int64) (body []byte, release func(), err error) {
	if c.Request.ContentLength > limit {
		return nil, nil, bodyTooLarge(limit)
	}
	source := io.Reader(http.MaxBytesReader(c.Writer, c.Request.Body, limit))
	expected := c.Request.ContentLength
	switch encoding := strings.ToLower(c.GetHeader("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		inflater := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(inflater)
		if err := inflater.Reset(source); err != nil {
			return nil, nil, unreadableBody(err, limit)
		}
		source, expected = inflater, expected*4
	default:
		return nil, nil, fault.Field("Content-Encoding", "%.40q is not supported; send the body as it is, or with gzip", encoding)
	}
	buffer, err := readAll(source, expected, limit)
	if err != nil {
		return nil, nil, err
	}
	return buffer.data, buffer.release, nil
}

func readAll(source io.Reader, expected, limit int64) (*bodyBuffer, error) {
	// One byte more than the body lets a read find its end, or its excess.
	buffer, err := takeBuffer(min(expected+1, unprovenBytes), limit+1)
	for err == nil {
		var n int
		n, err = source.Read(buffer.data[len(buffer.data):cap(buffer.data)])
		buffer.data = buffer.data[:len(buffer.data)+n]
		switch {
		case int64(len(buffer.data)) > limit:
			err = bodyTooLarge(limit)
		case err == io.EOF: //nolint:errorlint // a Reader returns it bare
			return buffer, nil
		case err != nil:
			err = unreadableBody(err, limit)
		case len(buffer.data) == cap(buffer.data):
			buffer, err = buffer.grow(limit + 1)
		}
	}
	if buffer != nil {
		buffer.release()
	}
	return nil, err
}

// bodyBuffer is memory that counts against maxBytesInFlight until release.
type bodyBuffer struct {
	data []byte
	pool *sync.Pool // nil if it is too large to keep
}

// takeBuffer returns room for at least wanted bytes, or for most if that is less.
func takeBuffer(wanted, most int64) (*bodyBuffer, error) {
	size, class := int64(smallestBuffer), 0
	for size < min(wanted, most) {
		size, class = size*4, class+1
	}
	if class >= pooledSizes {
		size = min(size, most)
	}
	if !bytesInFlight.TryAcquire(size) {
		return nil, fault.New(fault.Unavailable, "this node is already reading %s of request bodies, and nothing was kept; send the request again shortly",
			humanize.IBytes(maxBytesInFlight))
	}
	if class >= pooledSizes {
		return &bodyBuffer{data: make([]byte, 0, size)}, nil
	}
	if buffer, ok := bufferPools[class].Get().(*bodyBuffer); ok {
		return buffer, nil
	}
	return &bodyBuffer{data: make([]byte, 0, size), pool: &bufferPools[class]}, nil
}

// grow moves the bytes to a larger buffer. It releases b even if it fails.
func (b *bodyBuffer) grow(most int64) (*bodyBuffer, error) {
	defer b.release()
	larger, err := takeBuffer(int64(cap(b.data))+1, most)
	if err == nil {
		larger.data = append(larger.data, b.data...)
	}
	return larger, err
}

func (b *bodyBuffer) release() {
	bytesInFlight.Release(int64(cap(b.data)))
	if b.pool != nil {
		b.data = b.data[:0]
		b.pool.Put(b)
	}
}

func bodyTooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the body is larger than %s, which is the limit both before and after inflating, and nothing was kept; send smaller requests",
		humanize.IBytes(uint64(limit))) //nolint:gosec // a limit is positive
}

func unreadableBody(err error, limit int64) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return bodyTooLarge(limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fault.New(fault.Invalid, "the body did not arrive within %s, and nothing was kept; send smaller requests", readTimeout)
	}
	return fault.New(fault.Invalid, "the body is cut short or is not what its Content-Encoding says (%w), and nothing was kept; send it again", err)
}

// strictJSON refuses unknown members, so that a misspelt one is not ignored.
// Decimals and ids are strings, but a number stands for its own digits.
var strictJSON = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, text *string) error {
		if decoder.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		digits, err := decoder.ReadValue()
		*text = string(digits)
		return err
	})),
)

// readJSON decodes the body into v, which an empty body leaves as it is.
func readJSON(c *gin.Context, v any) error {
	body, release, err := readBody(c, maxJSONBytes)
	if err != nil {
		return err
	}
	defer release()
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	err = json.Unmarshal(body, v, strictJSON)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return wrongMember(semantic)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.New(fault.Invalid, "the body is not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return err
}

func wrongMember(err *json.SemanticError) error {
	const longestName = 100
	name := strings.ReplaceAll(strings.TrimPrefix(string(err.JSONPointer), "/"), "/", ".")
	name = name[:min(len(name), longestName)]
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fault.Field(name, "this call has no such member; check its spelling against /openapi.yaml")
	case name == "":
		return fault.New(fault.Invalid, "the body must be a JSON object")
	}
	return fault.Field(name, "must be %s", describeType(err.GoType))
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return "a whole number"
	default:
		return "of the type that /openapi.yaml gives"
	}
}
