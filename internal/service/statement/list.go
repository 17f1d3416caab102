package statement

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

// List is a JSON array, gzipped. So a million lines take 25 MB, and have a checksum.
type List[T any] struct {
	packed   bytes.Buffer
	deflater *gzip.Writer
	text     *bufio.Writer
	items    int
}

func (l *List[T]) write(before string, text []byte) {
	if l.deflater == nil {
		l.deflater = gzip.NewWriter(&l.packed)
		l.text, before = bufio.NewWriter(l.deflater), "["
	}
	// Neither can fail, since they write to memory.
	_, _ = l.text.WriteString(before)
	_, _ = l.text.Write(text)
}

func (l *List[T]) add(item T) error {
	text, err := json.Marshal(item)
	l.write(",", text)
	l.items++
	return err
}

// end makes the list readable.
func (l *List[T]) end() error {
	l.write("", []byte("]"))
	return cmp.Or(l.text.Flush(), l.deflater.Close())
}

// WriteTo writes the JSON.
func (l *List[T]) WriteTo(w io.Writer) (int64, error) {
	inflater, err := gzip.NewReader(bytes.NewReader(l.packed.Bytes()))
	if err != nil {
		return 0, err
	}
	return io.Copy(w, inflater)
}

// All yields the items, and then any damage.
func (l *List[T]) All() iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := l.each(func(item T) bool { return yield(item, nil) }); err != nil {
			yield(*new(T), err)
		}
	}
}

func (l *List[T]) each(visit func(T) bool) error {
	inflater, err := gzip.NewReader(bytes.NewReader(l.packed.Bytes()))
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(inflater)
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		var item T
		if err := decoder.Decode(&item); err != nil || !visit(item) {
			return err
		}
	}
	// Only a read to the end tests the checksum.
	_, err = io.Copy(io.Discard, inflater)
	return err
}
