package machineimage

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// form is what a field's values look like.
type form struct {
	name string // completes the message "FIELD takes ..."
	fits func(string) bool
}

func matching(name, pattern string) form { return form{name, regexp.MustCompile(pattern).MatchString} }

var (
	anAMI    = matching("the ID of an AMI, such as ami-0123456789abcdef0", `^(ami-[\w.+-]+|resolve:ssm:\S+)$`)
	aUUID    = matching("a UUID", `^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	anObject = matching("the name of a Kubernetes object", `^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)
	aName    = form{"a name", func(v string) bool { return !strings.Contains(v, "://") && !realAMI.MatchString(v) }}

	aContainerImage = form{"a container image, such as registry.example/node:v1.34.1", func(v string) bool {
		return containerImage.MatchString(v) && aName.fits(v)
	}}
	aNumber = form{"a whole number, such as 9001", func(v string) bool {
		n, err := strconv.ParseUint(v, 10, 31)
		return err == nil && n > 0 && v[0] != '0'
	}}
	aURL = form{"a URL", func(v string) bool {
		u, err := url.Parse(v)
		return err == nil && strings.Contains(v, "://") && u.Scheme != "" && u.Host+u.Path != "" && !strings.ContainsAny(v, " \t")
	}}

	realAMI        = regexp.MustCompile(`^ami-([0-9a-f]{8}|[0-9a-f]{17})$`)
	containerImage = regexp.MustCompile(`^([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.+-]*)?(@sha\d+:[0-9a-f]+)?$`)
)

// single is the Field of a kind that has one place for its image.
func single(field string, f form) Field {
	return Field{
		read:  func(s *spec) Pin { return pinOf(s.get(field)) },
		write: func(s *spec, image string) error { return s.setAs(f, field, image) },
	}
}

// tagsPrefix marks an image that is picked by its tags, as in tags:ubuntu,v1.34.1.
const tagsPrefix = "tags:"

func (s *spec) tags(field string) (tags []string) {
	for _, tag := range s.list(field) {
		if text, ok := tag.(string); ok {
			tags = append(tags, text)
		}
	}
	return tags
}

func (s *spec) setTags(field string, tags []string) {
	if len(tags) == 0 {
		s.clear(field)
		return
	}
	list, _ := json.Marshal(tags) // strings cannot fail
	s.setJSON(field, string(list))
}

func spellTags(tags []string) string {
	if len(tags) == 0 {
		return ""
	}
	return tagsPrefix + strings.Join(tags, ",")
}

// parseTags returns nil for an image that is not named by tags.
func parseTags(image string) (tags []string) {
	if len(image) < len(tagsPrefix) || !strings.EqualFold(image[:len(tagsPrefix)], tagsPrefix) {
		return nil
	}
	for tag := range strings.FieldsFuncSeq(image[len(tagsPrefix):], func(r rune) bool { return r == ',' || r == ';' }) {
		if tag = strings.TrimSpace(tag); tag != "" && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// IsUUID reports whether an image is named by its UUID.
func IsUUID(image string) bool { return aUUID.fits(image) }
