package fleet

// Edit is a step's change to one object, in the terms of the repository that holds the object.
type Edit struct {
	// Object is in the API version that the tool applies, and has no UID.
	Object Ref `json:"object"`
	// CopyOf is set if Object is a new template: a copy of this one, with the values changed.
	// Another edit of the same pull request then has a value that goes from the one's name to the other's.
	CopyOf Ref     `json:"copyOf,omitzero"`
	Values []Value `json:"values"`
	// MarkedOnly is set if no manifest describes the object, as with a cloud's resources. Only marked lines count then.
	MarkedOnly bool `json:"markedOnly,omitempty"`
	// Folder is the path in the Flux Kustomization that applies the object, or its original: "." for the root, and empty if none is known.
	Folder string `json:"folder,omitempty"`
	// TargetNamespace is the namespace that this Kustomization gives every object, if any.
	TargetNamespace string `json:"targetNamespace,omitempty"`
}

// Value is one field that an edit changes.
type Value struct {
	Change
	// Marks are what may follow the cluster's name in a comment that marks the value's line, as in "control-plane version".
	// The first is the one to suggest. A value that no line could hold, such as one that is added or removed, has none.
	Marks []string `json:"marks,omitempty"`
}

// FileChange is what a pull request does to one file.
type FileChange struct {
	Path string `json:"path"`
	// Values are spelled as the file spells them. Each Field says which value it is, whatever line it is on.
	Values []Change `json:"values"`
	// Diff is a unified diff without context, since a neighbouring line may hold a secret. A copy is compared with its original.
	// A plan's hash leaves it out, because its line numbers change with every other commit.
	Diff string `json:"diff,omitempty"`
}

// PullRequestPlan is the pull request that makes a step's change, together with the template copies that the step needs.
type PullRequestPlan struct {
	Edits []Edit       `json:"edits"`
	Files []FileChange `json:"files,omitempty"` // none if the repository already had the change
}
