// Package style_test holds the source to the habits that no linter checks.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// changesState allows a header to declare variables, or to take the results of one
// call that ends in err.
func changesState(header ast.Stmt) bool {
	assignment, ok := header.(*ast.AssignStmt)
	if !ok || assignment.Tok == token.DEFINE {
		return header != nil && !ok
	}
	_, isCall := assignment.Rhs[0].(*ast.CallExpr)
	last, isName := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return !isCall || len(assignment.Rhs) > 1 || !isName || last.Name != "err"
}

func TestNoConditionChangesState(t *testing.T) {
	files, conditions := token.NewFileSet(), 0
	require.NoError(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			var header ast.Stmt
			switch statement := node.(type) {
			case *ast.IfStmt:
				header = statement.Init
			case *ast.SwitchStmt:
				header = statement.Init
			default:
				continue
			}
			conditions++
			assert.False(t, changesState(header), "%s: make the change on a line of its own", files.Position(node.Pos()))
		}
		return nil
	}))
	assert.Greater(t, conditions, 1000, "the walk has missed the source")
}
