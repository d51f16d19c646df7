package wiring

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

// namesEKS matches EKS as a word of an identifier, and the products that come with it. It leaves out the tool eksctl.
var namesEKS = regexp.MustCompile(`EKS|^eks([A-Z]|a?$|types)|Eks[A-Z]|[Aa]nywhere|[Kk]arpenter|[Ff]argate|[Aa]utoMode`)

func TestTheCoreNamesNoKindOfCluster(t *testing.T) {
	for _, dir := range []string{"internal/fleet", "internal/kube", "jobs", "db"} {
		testkit.Check(filepath.WalkDir(filepath.Join("../../..", dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			files := token.NewFileSet()
			ast.Inspect(testkit.Must(parser.ParseFile(files, path, nil, parser.SkipObjectResolution)), func(n ast.Node) bool {
				if name, ok := n.(*ast.Ident); ok && namesEKS.MatchString(name.Name) {
					t.Errorf("%s: %s belongs in a driver", files.Position(name.Pos()), name.Name)
				}
				return true
			})
			return nil
		}))
	}
}
