package forgesim

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"path"
	"slices"
	"strings"

	"slipway/internal/sandbox/sim"
)

// archive is what git archive makes of a folder, or of everything: a gzipped tar with one top folder.
// Like it, this obeys export-ignore and eol=crlf, though only in the root's .gitattributes. So it may differ from the blobs.
func (o objects) archive(c *commit, top, within string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		sim.Must(0, archive.WriteHeader(&header))
		sim.Must(archive.Write(content))
	}
	add(tar.Header{Typeflag: tar.TypeXGlobalHeader, Name: "pax_global_header", PAXRecords: map[string]string{"comment": c.id}}, nil)
	add(tar.Header{Typeflag: tar.TypeDir, Name: top + "/", Mode: 0o775}, nil)
	all := o.walk(c.tree)
	rules := o.lines(all[".gitattributes"])
	for _, name := range all.paths() {
		e, content, attributes := all[name], o.blobs[all[name].id], attributesOf(rules, name)
		if slices.Contains(attributes, "eol=crlf") {
			content = bytes.ReplaceAll(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
		}
		switch full := top + "/" + name; {
		case within != "" && !strings.HasPrefix(name+"/", within+"/"), slices.Contains(attributes, "export-ignore"):
		case e.mode == folder:
			add(tar.Header{Typeflag: tar.TypeDir, Name: full + "/", Mode: 0o775}, nil)
		case e.mode == Symlink:
			add(tar.Header{Typeflag: tar.TypeSymlink, Name: full, Linkname: string(content), Mode: 0o777}, nil)
		case e.mode == Executable:
			add(tar.Header{Name: full, Mode: 0o775}, content)
		default:
			add(tar.Header{Name: full, Mode: 0o664}, content)
		}
	}
	sim.Must(0, errors.Join(archive.Close(), zipped.Close()))
	return out.Bytes()
}

func attributesOf(rules []string, name string) (attributes []string) {
	for _, rule := range rules {
		pattern, given, _ := strings.Cut(rule, " ")
		whole, _ := path.Match(pattern, name) // Git too ignores a bad pattern
		if base, _ := path.Match(pattern, path.Base(name)); whole || base {
			attributes = append(attributes, strings.Fields(given)...)
		}
	}
	return attributes
}
