package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollupd/rollupd/test/harness"
)

// request is a batch and the bytes that carry it.
type request struct {
	bytes []byte
	batch []event
}

// fanOut shares requests, in order, among connections that each wait for a
// reply before they send again. A pace above 0 is in events a second.
func fanOut(requests []request, conns int, pace float64, send func(conn int, r request) error) error {
	var next atomic.Int64
	start := time.Now()
	group, ctx := errgroup.WithContext(context.Background())
	for conn := range conns {
		group.Go(func() error {
			for i := int(next.Add(1) - 1); i < len(requests) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				if pace > 0 {
					due := time.Duration(float64(i*len(requests[0].batch)) / pace * float64(time.Second))
					time.Sleep(due - time.Since(start))
				}
				if err := send(conn, requests[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// readReply consumes the reply to r, and says whether to send r again.
type readReply func(in *bufio.Reader, r request) (again bool, err error)

// sendRaw writes ready-made bytes to plain sockets. A client library would
// take a large share of the cores that the servers are measured on.
func sendRaw(addr string, requests []request, conns int, pace float64, read readReply) error {
	sockets, readers := make([]net.Conn, conns), make([]*bufio.Reader, conns)
	for i := range sockets {
		socket, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		defer socket.Close()
		sockets[i], readers[i] = socket, bufio.NewReaderSize(socket, 32<<10)
	}
	return fanOut(requests, conns, pace, func(conn int, r request) error { return exchange(sockets[conn], readers[conn], r, read) })
}

// sendEach is sendRaw over one connection, for requests that are made as they go.
func sendEach(addr string, requests <-chan request, read readReply) error {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer socket.Close()
	reader := bufio.NewReader(socket)
	for r := range requests {
		if err := exchange(socket, reader, r, read); err != nil {
			return err
		}
	}
	return nil
}

func exchange(socket net.Conn, reader *bufio.Reader, r request, read readReply) error {
	for deadline := time.Now().Add(longestWait); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := socket.Write(r.bytes); err != nil {
			return err
		}
		if again, err := read(reader, r); !again || err != nil {
			return err
		}
	}
	return fmt.Errorf("a request was refused for %v", longestWait)
}

func readHTTP(in *bufio.Reader, _ request) (again bool, err error) {
	status, length := 0, 0
	for {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return false, err
		}
		if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok {
			status, _ = strconv.Atoi(string(rest[:3]))
		} else if rest, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(rest)))
		} else if len(line) == len("\r\n") {
			break
		}
	}
	again = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if status != http.StatusAccepted && !again {
		body, _ := in.Peek(max(length, in.Buffered()))
		return false, fmt.Errorf("status %d: %.300s", status, body)
	}
	_, err = in.Discard(length)
	return again, err
}

func appendCommand(dst []byte, args ...string) []byte {
	dst = append(strconv.AppendInt(append(dst, '*'), int64(len(args)), 10), "\r\n"...)
	for _, arg := range args {
		dst = append(strconv.AppendInt(append(dst, '$'), int64(len(arg)), 10), "\r\n"...)
		dst = append(append(dst, arg...), "\r\n"...)
	}
	return dst
}

func (e *event) appendXAdd(dst []byte) []byte {
	return appendCommand(dst, "XADD", harness.Key("stream", signCode(e.series)), "*", "messageId", string(e.appendID(nil)),
		"value", string(appendCents(nil, int64(e.cents))), "timestamp", strconv.FormatInt(e.millis, 10))
}

// readRedis reads a pipeline's replies, which have this many lines an event.
func readRedis(lines int) readReply {
	return func(in *bufio.Reader, r request) (bool, error) {
		for range lines * len(r.batch) {
			line, err := in.ReadSlice('\n')
			if err != nil {
				return false, err
			}
			if line[0] == '-' {
				return false, fmt.Errorf("redis: %s", line)
			}
		}
		return false, nil
	}
}
