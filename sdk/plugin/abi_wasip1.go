package plugin

import (
	"errors"
	"fmt"
	"unsafe"
)

// This file is the guest's side of version 1 of the interface, which
// internal/plugin describes.

//go:wasmimport rollupd_v1 next
func hostNext() bool

//go:wasmimport rollupd_v1 field
func hostField(path string, buffer *byte, capacity int32) int32

//go:wasmimport rollupd_v1 state
func hostState(index int32, buffer *byte, capacity int32) int32

//go:wasmimport rollupd_v1 reply
func hostReply(data *byte, length int32)

var buffer = make([]byte, 256)

// fetch calls a host function that fills buffer, again if that was too short.
func fetch(call func(buffer *byte, capacity int32) int32) (string, bool) {
	for {
		length := int(call(&buffer[0], int32(len(buffer))))
		if length < 0 {
			return "", false
		}
		if length <= len(buffer) {
			return string(buffer[:length]), true
		}
		buffer = make([]byte, length)
	}
}

func field(path string) (string, bool) {
	return fetch(func(buffer *byte, capacity int32) int32 { return hostField(path, buffer, capacity) })
}

func state(index int32) []byte {
	data, _ := fetch(func(buffer *byte, capacity int32) int32 { return hostState(index, buffer, capacity) })
	return []byte(data)
}

// answer replies with the result of call and returns 0, or with its error and 1.
func answer(call func() ([]byte, error)) (status int32) {
	var data []byte
	err := errors.New("no aggregator is registered; call plugin.Register from an init function")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			data, status = []byte(err.Error()), 1
		}
		hostReply(unsafe.SliceData(data), int32(len(data)))
	}()
	if registered.fold != nil {
		data, err = call()
	}
	return 0
}

//go:wasmexport fold
func fold() int32 {
	return answer(func() ([]byte, error) {
		return registered.fold(func() (Event, bool) { return Event{field}, hostNext() })
	})
}

//go:wasmexport merge
func merge() int32 {
	return answer(func() ([]byte, error) { return registered.merge(state(0), state(1)) })
}

//go:wasmexport value
func value() int32 {
	return answer(func() ([]byte, error) { return registered.value(state(0)) })
}
