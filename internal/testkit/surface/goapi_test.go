package surface

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// rdbms and products are importable only because host needs them.
var privateFolder = regexp.MustCompile(`^(internal|testdata|examples|rdbms|products|[._].+)$`)

// goAPI lists what the importable packages of a module export. It reads only syntax,
// which is quick and covers the files of every platform.
func goAPI(t *testing.T, module fs.FS) (lines []string) {
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && privateFolder.MatchString(entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(module, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" && ast.FileExports(file) {
			for _, line := range declarations(file) {
				lines = append(lines, "go "+path.Dir(name)+", "+line)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func declarations(file *ast.File) (lines []string) {
	dropParameterNames(file)
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			name := decl.Name.Name
			if decl.Recv != nil {
				receiver := types.ExprString(decl.Recv.List[0].Type)
				if !token.IsExported(strings.TrimPrefix(receiver, "*")) {
					continue
				}
				name = "(" + receiver + ") " + name
			}
			lines = append(lines, "func "+name+strings.TrimPrefix(types.ExprString(decl.Type), "func"))
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				lines = append(lines, members(decl.Tok, spec)...)
			}
		}
	}
	return lines
}

func members(keyword token.Token, spec ast.Spec) (lines []string) {
	switch spec := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range spec.Names {
			lines = append(lines, keyword.String()+" "+name.Name)
		}
	case *ast.TypeSpec:
		name, fields := "type "+spec.Name.Name+" ", new(ast.FieldList)
		switch t := spec.Type.(type) {
		case *ast.StructType:
			name, fields = name+"struct", t.Fields
		case *ast.InterfaceType:
			name, fields = name+"interface", t.Methods
		default:
			name += types.ExprString(t)
		}
		lines = append(lines, name)
		for _, field := range fields.List {
			if field.Names == nil {
				lines = append(lines, name+", embedded "+types.ExprString(field.Type))
			}
			for _, member := range field.Names {
				lines = append(lines, name+", "+member.Name+" "+types.ExprString(field.Type))
			}
		}
	}
	return lines
}

// dropParameterNames leaves only the types, which are all that a caller depends on.
func dropParameterNames(file *ast.File) {
	ast.Inspect(file, func(node ast.Node) bool {
		if f, ok := node.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{f.Params, f.Results} {
				if list == nil {
					continue
				}
				var unnamed []*ast.Field
				for _, field := range list.List {
					unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
				}
				list.List = unnamed
			}
		}
		return true
	})
}

func TestGoAPIListsWhatCallersDependOn(t *testing.T) {
	got := goAPI(t, fstest.MapFS{
		"p/p.go": {Data: []byte(`package p
			const A, b = 1, 2
			type S struct { T; X, y int }
			type T []string
			type I interface { M(a, b int) (err error); m() }
			type hidden int
			func (s *S) Do(each func(n int)) {}
			func (hidden) Do() {}
			func helper() {}`)},
		"p/p_test.go":       {Data: []byte("package p; func Test() {}")},
		"p/internal/q/q.go": {Data: []byte("package q; func Q() {}")},
		"cmd/main.go":       {Data: []byte("package main; func Main() {}")},
	})
	want := []string{
		"go p, const A", "go p, type S struct", "go p, type S struct, embedded T", "go p, type S struct, X int",
		"go p, type T []string", "go p, type I interface", "go p, type I interface, M func(int, int) error",
		"go p, func (*S) Do(func(int))",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
