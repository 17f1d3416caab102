package tabular

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// input is a file's bytes. Its size is fixed when it is opened, so that every
// pass over a growing log sees the same rows.
type input struct {
	file    *os.File
	size    int64
	spooled bool
	// oldMac means that lines end with a lone carriage return.
	oldMac bool
}

func openInput(ctx context.Context, path string, stdin io.Reader) (*input, error) {
	if path == "-" {
		return spool(ctx, stdin)
	}
	file, err := os.Open(path)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, named.Err // The caller names the file.
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return &input{file: file, size: info.Size()}, nil
	}
	defer file.Close()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("is a folder; name the files in it")
	}
	return spool(ctx, file)
}

// spool copies a pipe to a temporary file, which can be read again.
func spool(ctx context.Context, pipe io.Reader) (*input, error) {
	file, err := os.CreateTemp("", "rollupd-import-*")
	if err != nil {
		return nil, err
	}
	in := &input{file: file, spooled: true}
	copied := make(chan error, 1)
	go func() {
		var err error
		in.size, err = io.Copy(file, pipe)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done(): // A read from a terminal cannot be interrupted, so it is left behind.
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("keep a copy in %s: %w", os.TempDir(), err), in.close())
	}
	return in, nil
}

func (in *input) close() error {
	err := in.file.Close()
	return errors.Join(err, in.unlink())
}

// unlink removes the copy of a pipe.
func (in *input) unlink() error {
	if !in.spooled {
		return nil
	}
	err := os.Remove(in.file.Name())
	in.spooled = err != nil
	return err
}

func (in *input) startsWith(magic string) bool {
	start := make([]byte, len(magic))
	n, _ := in.file.ReadAt(start, 0) // The next read reports any fault.
	return string(start[:n]) == magic
}

// CheckEncoding says why name is no known encoding, or returns nil.
func CheckEncoding(name string) error {
	_, err := encodingNamed(name)
	return err
}

func encodingNamed(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil // Rows are checked as they are read, where the line is known.
	}
	named, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not known; use a name such as windows-1252, latin1, shift_jis, gbk or utf-16le", name)
	}
	if named == unicode.UTF8 {
		return encoding.Nop, nil // Its decoder would replace bad bytes, and so merge ids.
	}
	return named, nil
}

func notUTF8(line int) error {
	return fmt.Errorf("line %d is not UTF-8; name the file's encoding, as in --encoding windows-1252", line)
}

// text reads the file from its start as UTF-8.
func (in *input) text(encodingName string) (io.Reader, error) {
	named, err := encodingNamed(encodingName)
	if err != nil {
		return nil, err
	}
	var r io.Reader = bufio.NewReaderSize(io.NewSectionReader(in.file, 0, in.size), 64<<10)
	if in.startsWith("\x1f\x8b") {
		if r, err = gzip.NewReader(r); err != nil {
			return nil, explainRead(err)
		}
	}
	r = transform.NewReader(r, unicode.BOMOverride(named.NewDecoder()))
	if in.oldMac {
		r = returnsAsNewlines{r}
	}
	return r, nil
}

func explainRead(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("is cut short; copy or export it again")
	}
	return err
}

// head returns the start of the text.
func (in *input) head(encodingName string) ([]byte, error) {
	r, err := in.text(encodingName)
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(r, headBytes))
	if err != nil {
		return nil, explainRead(err)
	}
	if bytes.Count(head, []byte{0})*3 > len(head) {
		return nil, errors.New("is not UTF-8 text; if it is UTF-16, add --encoding utf-16le or utf-16be")
	}
	in.oldMac = bytes.Count(head, []byte{'\r'}) > 0 && !bytes.Contains(head, []byte("\r\n")) &&
		bytes.Count(head, []byte{'\r'}) >= bytes.Count(head, []byte{'\n'})
	if in.oldMac {
		replaceReturns(head)
	}
	return head, nil
}

type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	replaceReturns(p[:n])
	return n, err
}

func replaceReturns(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

var errRowTooLong = errors.New("row too long")

// window remembers what a parser has read and not yet consumed. That gives
// the caller each row's raw bytes, and bounds the size of a row.
type window struct {
	r io.Reader
	// held[taken:] starts at offset in the text.
	held   []byte
	taken  int
	offset int64
}

func (w *window) Read(p []byte) (int, error) {
	w.held, w.taken = append(w.held[:0], w.held[w.taken:]...), 0
	if len(w.held) > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := w.r.Read(p)
	w.held = append(w.held, p[:n]...)
	return n, err
}

// take returns the bytes from the last take up to an offset.
func (w *window) take(end int64) []byte {
	raw := w.held[w.taken : w.taken+int(end-w.offset)]
	w.taken, w.offset = w.taken+len(raw), end
	return raw
}
