// This plug-in sums values, and misbehaves as an event's field "do" says.
package main

import (
	"errors"
	"fmt"
	"math/big"
	"os"
	"time"

	"github.com/rollupd/rollupd/sdk/plugin"
)

func init() { plugin.Register[sum]() }

func main() {}

type sum struct {
	total   big.Rat
	bloated bool
}

var hoard []byte

func (s *sum) Add(e plugin.Event) error {
	value, err := e.Number("value")
	if err != nil {
		return err
	}
	// Added first, so that a failure leaves a state that must be discarded.
	s.total.Add(&s.total, value)
	switch do, _ := e.Field("do"); do {
	case "fail":
		return errors.New("told to fail")
	case "panic":
		panic("told to panic")
	case "exit":
		os.Exit(3)
	case "spin":
		for {
		}
	case "hoard":
		hoard = make([]byte, 129<<20)
	case "bloat":
		s.bloated = true
	case "look":
		_, err := os.ReadDir("/")
		return fmt.Errorf("files=%t variables=%d year=%d", err == nil, len(os.Environ()), time.Now().Year())
	case "echo":
		text, _ := e.Field("a.b")
		id, _ := e.Field("messageId")
		return fmt.Errorf("%s %d %s", id, len(text), e.Time().Format(time.RFC3339Nano))
	}
	return nil
}

func (s *sum) Merge(other *sum) { s.total.Add(&s.total, &other.total) }

func (s *sum) Value() *big.Rat { return &s.total }

func (s *sum) MarshalBinary() ([]byte, error) {
	if s.bloated {
		return make([]byte, 1<<20), nil
	}
	return s.total.MarshalText()
}

func (s *sum) UnmarshalBinary(data []byte) error { return s.total.UnmarshalText(data) }
