package api

import (
	"bytes"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/scratch"
)

// What the replies that wait for their clients may take: each and together.
const (
	spoolBuffer = 4 << 20
	spoolMemory = 64 << 20
	spoolDisk   = 4 << 30
)

var spoolBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// spools is the room that a node's replies share.
type spools struct {
	dir          scratch.Dir
	memory, disk *semaphore.Weighted
}

func newSpools(dir scratch.Dir) *spools {
	return &spools{dir: dir, memory: semaphore.NewWeighted(spoolMemory), disk: semaphore.NewWeighted(spoolDisk)}
}

// spool holds a reply until its handler has returned, so that a slow client holds no
// snapshot, no connection to SQL and little memory.
type spool struct {
	gin.ResponseWriter
	*spools
	// The reply is the buffer and then the file.
	buffer           *bytes.Buffer
	file             *scratch.File
	inMemory, onDisk int64
	failure          error
}

// around runs a handler, and then sends what it wrote.
func (s *spools) around(handle func(*gin.Context) error) func(*gin.Context) error {
	return func(c *gin.Context) error {
		held := &spool{ResponseWriter: c.Writer, spools: s}
		held.buffer, _ = spoolBuffers.Get().(*bytes.Buffer)
		defer held.close(c)
		c.Writer = held
		if err := handle(c); err != nil {
			return err
		}
		return held.send()
	}
}

// unspooled returns a writer that goes to the client, for a handler that holds nothing
// while it waits.
func unspooled(c *gin.Context) io.Writer {
	if held, spooled := c.Writer.(*spool); spooled {
		return held.ResponseWriter
	}
	return c.Writer
}

// Write keeps its first failure, since gin's renderers do not return one.
func (s *spool) Write(p []byte) (n int, _ error) {
	if s.failure == nil {
		n, s.failure = s.hold(p)
	}
	return n, s.failure
}

func (s *spool) hold(p []byte) (_ int, err error) {
	size := int64(len(p))
	if s.file == nil && s.inMemory+size <= spoolBuffer && s.memory.TryAcquire(size) {
		s.inMemory += size
		return s.buffer.Write(p)
	}
	if !s.disk.TryAcquire(size) {
		full := fault.New(fault.Unavailable, "replies that their clients have not read yet fill this node's 4 GiB for them; try again, or ask for less at once")
		full.RetryAfter = 10 * time.Second
		return 0, full
	}
	s.onDisk += size
	if s.file == nil {
		if s.file, err = s.dir.Create(); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *spool) WriteString(text string) (int, error) { return s.Write([]byte(text)) }

func (s *spool) send() error {
	if s.failure != nil || s.inMemory+s.onDisk == 0 {
		return s.failure
	}
	s.Header().Set("Content-Length", strconv.FormatInt(s.inMemory+s.onDisk, 10))
	_, err := s.buffer.WriteTo(s.ResponseWriter)
	if err == nil && s.file != nil {
		_, err = io.Copy(s.ResponseWriter, io.NewSectionReader(s.file, 0, s.onDisk))
	}
	return err
}

func (s *spool) close(c *gin.Context) {
	c.Writer = s.ResponseWriter
	if s.file != nil {
		_ = s.file.Close() // it has been read, or is not needed
	}
	s.buffer.Reset()
	spoolBuffers.Put(s.buffer)
	s.memory.Release(s.inMemory)
	s.disk.Release(s.onDisk)
}
