package coding

import (
	"errors"
	"path"
	"strings"

	"github.com/gadwall-db/gadwall/internal/files"
)

// A listing says where the links in an archive lead. Entries are known by their number.
type listing struct {
	files map[string]int
	links map[string]string
	dirs  map[string]bool
}

func newListing() *listing {
	return &listing{map[string]int{}, map[string]string{}, map[string]bool{".": true}}
}

func (l *listing) addFile(name string, number int) {
	name = cleanName(name)
	l.files[name] = number
	for dir := path.Dir(name); !l.dirs[dir]; dir = path.Dir(dir) {
		l.dirs[dir] = true
	}
}

func (l *listing) addDir(name string) { l.dirs[cleanName(name)] = true }

func (l *listing) addSymlink(name, target string) {
	if name = cleanName(name); !path.IsAbs(target) {
		target = path.Join(path.Dir(name), target)
	}
	l.links[name] = target
}

func cleanName(name string) string { return path.Clean("./" + name) }

// errFolder is a link that needs no following: the files behind it have entries of their own.
var errFolder = errors.New("it is a link to a folder")

// follow returns the entry of the file that a name leads to.
func (l *listing) follow(name string) (number int, err error) {
	name = cleanName(name)
	for range files.MostLinks {
		if number, ok := l.files[name]; ok {
			return number, nil
		}
		if l.dirs[name] {
			return 0, errFolder
		}
		link := name
		for l.links[link] == "" && strings.Contains(link[1:], "/") {
			link = path.Dir(link)
		}
		if l.links[link] == "" {
			break
		}
		name = l.links[link] + name[len(link):]
	}
	return 0, refusal("is a link to " + name + ", which is not in the archive: unpack it, or pack it again with the file in place of the link")
}
