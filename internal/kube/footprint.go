package kube

import "reflect"

// footprint estimates the bytes of memory that a decoded object takes.
func footprint(v reflect.Value) int { return int(v.Type().Size()) + referenced(v) }

// referenced counts what v points to. Unexported fields are left out: JSON fills none, and a time's zone is shared.
func referenced(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return footprint(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			size += footprint(v.Index(i))
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			size += footprint(entry.Key()) + footprint(entry.Value())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() || v.Type().Field(i).Anonymous {
				size += referenced(field)
			}
		}
	}
	return size
}
