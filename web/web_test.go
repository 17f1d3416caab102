package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func request(method, target, etag string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, nil)
	if etag != "" {
		r.Header.Set("If-None-Match", etag)
	}
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, r)
	return w
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	targets := []string{"/", "/?series=orders"}
	require.NoError(t, fs.WalkDir(files, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			targets = append(targets, "/"+name)
		}
		return err
	}))
	for _, target := range targets {
		reply := request(http.MethodGet, target, "")
		assert.Equal(t, http.StatusOK, reply.Code, target)
		assert.NotEmpty(t, reply.Header().Get("Content-Type"), target)
		assert.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'", target)
		assert.NotContains(t, reply.Header().Get("Content-Security-Policy"), "unsafe", target)
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	etag := request(http.MethodGet, "/", "").Header().Get("ETag")
	require.NotEmpty(t, etag)
	assert.Equal(t, http.StatusNotModified, request(http.MethodGet, "/", etag).Code)
	assert.Equal(t, http.StatusOK, request(http.MethodGet, "/assets/icon.svg", etag).Code)
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/assets/", "/assets/missing.js", "/package.json", "/web.go"} {
		assert.Equal(t, http.StatusNotFound, request(http.MethodGet, target, "").Code, target)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, request(http.MethodPost, "/", "").Code)
}
