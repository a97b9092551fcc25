package detect

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOwnFunctionsAgreeWithTheLibrary(t *testing.T) {
	for x := -20.0; x < 20; x += 0.0137 {
		if got := log10(math.Pow(10, x)); math.Abs(got-x) > 1e-11 {
			t.Fatalf("log10(10^%v) = %v", x, got)
		}
		if got := exp10(x); math.Abs(got/math.Pow(10, x)-1) > 1e-11 {
			t.Fatalf("exp10(%v) = %v", x, got)
		}
		if got, want := normalScore(x), -math.Log10(math.Erfc(x/math.Sqrt2)/2); x > 0.5 && math.Abs(got-want) > 0.03 {
			t.Fatalf("normalScore(%v) = %v, want %v", x, got, want)
		}
	}
}

// A compiler may fuse a product with a later sum, even in another statement or
// after inlining, unless the product is converted. And some functions of package
// math are in assembly, or are fused themselves.
func TestResultsDoNotDependOnTheProcessor(t *testing.T) {
	exact := []string{"Abs", "Sqrt", "Floor", "Frexp", "Ldexp", "Inf", "NaN", "IsNaN"}
	paths, _ := filepath.Glob("*.go")
	positions, files := token.NewFileSet(), []*ast.File{}
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(path, "_test.go") {
			files = append(files, file)
		}
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	compiled := func(path string) (io.ReadCloser, error) {
		file, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	}
	if _, err := (&types.Config{Importer: importer.ForCompiler(positions, "gc", compiled)}).Check("detect", positions, files, info); err != nil {
		t.Fatal(err)
	}
	for name, object := range info.Uses {
		if _, called := object.(*types.Func); called && object.Pkg() != nil && object.Pkg().Path() == "math" && !slices.Contains(exact, name.Name) {
			t.Errorf("%s: math.%s is not exact", positions.Position(name.Pos()), name.Name)
		}
	}
	varies := func(e ast.Expr) bool {
		return info.Types[e].Value == nil && info.Types[e].Type == types.Typ[types.Float64]
	}
	products := 0
	for _, file := range files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			if s, ok := n.(*ast.AssignStmt); ok && s.Tok == token.MUL_ASSIGN && varies(s.Lhs[0]) {
				t.Errorf("%s: a product is not converted", positions.Position(s.Pos()))
			}
			if e, ok := n.(*ast.BinaryExpr); ok && e.Op == token.MUL && varies(e) {
				products++
				if mayFuse(stack) {
					t.Errorf("%s: a product is not converted", positions.Position(e.OpPos))
				}
			}
			return true
		})
	}
	if products < 50 {
		t.Errorf("found only %d products", products)
	}
}

// mayFuse is false if the product below these nodes goes straight into something other than a sum.
func mayFuse(stack []ast.Node) bool {
	switch parent := stack[len(stack)-1].(type) {
	case *ast.ParenExpr:
		return mayFuse(stack[:len(stack)-1])
	case *ast.BinaryExpr:
		return parent.Op == token.ADD || parent.Op == token.SUB
	case *ast.CallExpr:
		return !slices.Contains([]string{"float64", "min", "max", "math.Abs"}, types.ExprString(parent.Fun))
	}
	return true
}
