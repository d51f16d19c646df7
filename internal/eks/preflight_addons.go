package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"sigs.k8s.io/yaml"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// checkAddons checks each add-on's version at the control plane's upgrade, and at the end of the plan.
func (s survey) checkAddons(plan fleet.Plan) []fleet.Result {
	early := earlySteps(plan)
	var stuck, briefly []fleet.Offender
	var names []string // of those that are stuck
	for _, x := range s.addons {
		o, final := s.offers[x.name], x.after(plan.Steps)
		switch _, whyNot := o.route(x, ""); {
		case !o.target.has(final):
			names = append(names, x.name)
			stuck = append(stuck, fleet.Offender{Name: x.ref.String(), Detail: cmp.Or(whyNot, "the plan leaves it at "+final+", though a new request could move it")})
		case !o.target.has(x.after(early)):
			briefly = append(briefly, fleet.Offender{Name: x.ref.String(), Detail: x.version + ", to become " + final})
		}
	}
	k := preflight.Check{Cause: CauseAddon, Subject: addonSubject(names)}
	k.Found(fleet.Blocker, "Some add-ons would end at a version that does not support "+plan.To, stuck)
	k.Found(fleet.Warn, "Some add-ons do not support "+plan.To+" until their own step", briefly)
	return k.OrPass("Every EKS-managed add-on supports " + plan.To)
}

func earlySteps(plan fleet.Plan) []fleet.Step {
	return slices.DeleteFunc(slices.Clone(plan.Steps), func(step fleet.Step) bool { return step.Phase != fleet.PhaseEarlyAddons })
}

// updatesAddonsFirst reports whether the plan has early steps, after which every add-on supports its target.
func (s survey) updatesAddonsFirst(plan fleet.Plan) bool {
	early := earlySteps(plan)
	return len(early) > 0 && !slices.ContainsFunc(s.addons, func(x addon) bool { return !s.offers[x.name].target.has(x.after(early)) })
}

// checkConfigurations validates each add-on's configuration against every version that the plan updates it to. EKS would reject it only at that step.
func (s survey) checkConfigurations(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	var refused, unknown, roleless []fleet.Offender
	for _, x := range s.addons {
		o := s.offers[x.name]
		for _, step := range plan.Steps {
			if !x.isChangedBy(step) || compareAddons(step.Changes[0].New, x.version) <= 0 {
				continue
			}
			version := step.Changes[0].New
			offender, wants := fleet.Offender{Name: x.ref.String() + " " + version}, cmp.Or(o.target.needs[version], o.present.needs[version])
			if had, known := o.present.needs[x.version]; wants.iam && known && !had.iam && x.role == nil && !x.podIdentity {
				roleless = append(roleless, offender)
			}
			configuration := sdk.ToString(x.configuration)
			if strings.TrimSpace(configuration) == "" {
				if offender.Detail = "it requires a configuration, and has none"; wants.configuration {
					refused = append(refused, offender)
				}
				continue
			}
			schema, err := s.api.schema(ctx, x.name, version)
			if onlyOutage(err) != nil {
				return nil, err
			} else if err == nil {
				offender.Detail, err = invalidSettings(configuration, schema)
			}
			if err != nil {
				unknown = append(unknown, fleet.Offender{Name: offender.Name, Detail: fault.MessageOf(err)})
			} else if offender.Detail != "" {
				refused = append(refused, offender)
			}
		}
	}
	k := preflight.Check{Cause: CauseAddonConfig}
	k.Found(fleet.Blocker, "The configuration of some add-ons does not fit their new version", refused)
	if len(unknown) > 0 {
		k.Add(fleet.FailedRead(k.Cause, "The configuration of some add-ons could not be validated against their new version", unknown...))
	}
	k.Found(fleet.Warn, "Some add-ons newly need IAM permissions, and have no role but their Node's", roleless)
	return k.OrPass("The configuration of every EKS-managed add-on that moves fits its new version"), nil
}

func (a api) schema(ctx context.Context, addon, version string) (string, error) {
	return cached(a, "schema "+addon+" "+version, func() (string, error) {
		out, err := a.EKS.DescribeAddonConfiguration(ctx, &eks.DescribeAddonConfigurationInput{AddonName: &addon, AddonVersion: &version})
		return sdk.ToString(orZero(out).ConfigurationSchema), a.Explain(err, "read the schema of "+addon+" "+version)
	})
}

// invalidSettings names the settings that a schema rejects. It returns no error of the parser or the validator, since those quote values.
func invalidSettings(configuration, schemaText string) (string, error) {
	const name = "urn:schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default loader would read a file that the schema names
	document, err1 := jsonschema.UnmarshalJSON(strings.NewReader(schemaText))
	err2 := compiler.AddResource(name, document)
	schema, err3 := compiler.Compile(name)
	if cmp.Or(err1, err2, err3) != nil {
		return "", fault.Errorf(fault.Invalid, "EKS gives no schema for it that Slipway can read")
	}
	var values any
	if yaml.Unmarshal([]byte(configuration), &values) != nil {
		return "", fault.Errorf(fault.Invalid, "its configuration is neither JSON nor YAML")
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](schema.Validate(values))
	if !failed {
		return "", nil
	}
	found := describeFailure(failure)
	slices.Sort(found)
	return display.ListNames(slices.Compact(found)), nil
}

func describeFailure(e *jsonschema.ValidationError) (found []string) {
	for _, cause := range e.Causes {
		found = append(found, describeFailure(cause)...)
	}
	setting := func(names ...string) string {
		return strings.Join(slices.Concat([]string{"$"}, e.InstanceLocation, names), ".")
	}
	switch why := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		for _, name := range why.Properties {
			found = append(found, setting(name)+" is not in the schema")
		}
	case *kind.Required:
		for _, name := range why.Missing {
			found = append(found, setting(name)+" is required")
		}
	default:
		if len(found) == 0 {
			found = append(found, fmt.Sprintf("%s fails the rule %q", setting(), strings.Join(why.KeywordPath(), ".")))
		}
	}
	return found
}
