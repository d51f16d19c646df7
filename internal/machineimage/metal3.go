package machineimage

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	digest      = regexp.MustCompile(`^(?:(md5|sha256|sha512):)?([0-9a-f]+)$`)
	digestTypes = map[int]string{32: "md5", 64: "sha256", 128: "sha512"} // by length
	typeInName  = regexp.MustCompile(`md5|sha256|sha512`)
)

// An image is its URL, a space, and its checksum. A host whose image fails its checksum is wiped and never joins.
var metal3 = Field{
	read: func(s *spec) Pin {
		if !s.has("image.url") && s.has("customDeploy") {
			return Pin{Unknown: "is provisioned by its customDeploy, and names no image"}
		}
		pin := pinOf(s.get("image.url"))
		if pin.Checksum = s.get("image.checksum"); !aURL.fits(pin.Checksum) {
			pin.Checksum = strings.ToLower(pin.Checksum)
		}
		return pin
	},
	write: writeMetal3,
}

func writeMetal3(s *spec, image string) error {
	words := strings.Fields(image)
	if len(words) == 0 || len(words) > 2 || !aURL.fits(words[0]) {
		return unfit("image takes a URL, a space, and a checksum or its URL")
	}
	format := "image.format"
	if s.has("image.diskFormat") { // v1beta2
		format = "image.diskFormat"
	}
	url, oldURL, oldChecksum := words[0], s.get("image.url"), s.get("image.checksum")
	var checksum, algorithm string
	var err error
	switch suffix, beside := strings.CutPrefix(oldChecksum, oldURL); {
	case len(words) == 2:
		checksum, algorithm, err = parseChecksum(words[1])
	case beside && oldURL != "" && suffix != "": // as in image.qcow2.sha256sum
		checksum = url + suffix
	case s.get(format) != "live-iso" && !strings.HasPrefix(url, "oci://"):
		err = unfit("its checksum must move with its URL: give the URL, a space, and the new checksum or its URL")
	}
	if err != nil {
		return err
	}
	if url != oldURL && checksum != "" && !aURL.fits(checksum) && strings.EqualFold(checksum, oldChecksum) {
		return unfit("that checksum is the old image's")
	}

	s.set("image.url", url)
	s.set("image.checksum", checksum)
	if algorithm != "" || checksum == "" {
		s.set("image.checksumType", algorithm)
	}
	if named := strings.TrimPrefix(path.Ext(url), "."); s.has(format) && slices.Contains([]string{"raw", "qcow2", "vdi", "vmdk"}, named) && path.Ext(url) != path.Ext(oldURL) {
		s.set(format, named)
	}
	return nil
}

// parseChecksum returns no algorithm for a URL whose name does not tell it.
func parseChecksum(typed string) (checksum, algorithm string, err error) {
	lower := strings.ToLower(typed)
	if aURL.fits(typed) {
		return typed, typeInName.FindString(path.Base(lower)), nil
	}
	if match := digest.FindStringSubmatch(lower); match != nil {
		if algorithm = digestTypes[len(match[2])]; algorithm != "" && (match[1] == "" || match[1] == algorithm) {
			return match[2], algorithm, nil
		}
	}
	return "", "", unfit("image.checksum takes an MD5, SHA-256 or SHA-512 sum in hex, or the URL of one")
}
