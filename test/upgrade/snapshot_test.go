package upgrade

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
)

// The files of a snapshot, which is a zip archive.
const (
	dataFolder    = "data"
	sqlDump       = "mysql.sql"
	redisDump     = "redis.rdb"
	recordingFile = "recording.json"
)

type snapshotWriter struct {
	t       *testing.T
	buffer  bytes.Buffer
	archive *zip.Writer
}

// takeSnapshot copies the stores of a node that is not running.
func takeSnapshot(t *testing.T, n *harness.Node) *snapshotWriter {
	w := &snapshotWriter{t: t}
	w.archive = zip.NewWriter(&w.buffer)
	folder := os.DirFS(n.DataDir)
	require.NoError(t, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		w.add(dataFolder+"/"+path, content)
		return err
	}))
	if !n.IsEmbedded() {
		w.add(sqlDump, dumpSQL(t, n.Stores))
		w.add(redisDump, n.RedisServer.Snapshot())
	}
	return w
}

func (w *snapshotWriter) add(name string, content []byte) {
	file, err := w.archive.Create(name)
	require.NoError(w.t, err)
	_, err = file.Write(content)
	require.NoError(w.t, err)
}

func (w *snapshotWriter) finish(r *recording) []byte {
	w.add(recordingFile, []byte(toJSON(w.t, r)))
	require.NoError(w.t, w.archive.Close())
	return w.buffer.Bytes()
}

// loadSnapshot fills the empty stores of a node that has not started. The
// webhook's receiver is long gone, so hooks takes its place.
func loadSnapshot(t *testing.T, snapshot []byte, n *harness.Node, hooks *receiver) *recording {
	archive, err := zip.NewReader(bytes.NewReader(snapshot), int64(len(snapshot)))
	require.NoError(t, err)
	read := func(name string) string {
		content, err := fs.ReadFile(archive, name)
		require.NoError(t, err)
		return string(content)
	}
	folder, err := fs.Sub(archive, dataFolder)
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(n.DataDir, folder))
	if !n.IsEmbedded() {
		for statement := range strings.SplitSeq(strings.TrimSuffix(read(sqlDump), ";\n"), ";\n") {
			n.Exec(statement)
		}
		n.RedisServer.Rollback([]byte(read(redisDump)))
	}

	var r recording
	decode(t, read(recordingFile), &r)
	decode(t, strings.ReplaceAll(read(recordingFile), r.Webhook.URL, hooks.URL), &r)
	require.EqualValues(t, 1, n.Exec("UPDATE webhooks SET url = ?", hooks.URL))
	return &r
}

// dumpSQL writes what both MariaDB and MySQL load, which their own tools do not.
func dumpSQL(t *testing.T, s *harness.Stores) []byte {
	var dump bytes.Buffer
	for _, table := range selectAll(t, s, "SHOW TABLES") {
		fmt.Fprintf(&dump, "%s;\n", selectAll(t, s, fmt.Sprintf("SHOW CREATE TABLE `%s`", table[0]))[0][1])
		var rows []string
		for _, row := range selectAll(t, s, fmt.Sprintf("SELECT * FROM `%s`", table[0])) {
			var values []string
			for _, value := range row {
				values = append(values, literal(value))
			}
			rows = append(rows, "("+strings.Join(values, ",")+")")
		}
		if len(rows) > 0 {
			fmt.Fprintf(&dump, "INSERT INTO `%s` VALUES\n%s;\n", table[0], strings.Join(rows, ",\n"))
		}
	}
	return dump.Bytes()
}

var needsNoEscape = regexp.MustCompile(`^[\w .:+-]*$`)

func literal(value []byte) string {
	switch {
	case value == nil:
		return "NULL"
	case needsNoEscape.Match(value):
		return fmt.Sprintf("'%s'", value)
	}
	return fmt.Sprintf("X'%x'", value)
}

func selectAll(t *testing.T, s *harness.Stores, query string) (all [][][]byte) {
	rows, err := s.SQL.Query(query)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		row, targets := make([][]byte, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		require.NoError(t, rows.Scan(targets...))
		all = append(all, row)
	}
	require.NoError(t, rows.Err())
	return all
}
