"""Tables in the form that a paper prints them. `section` builds those that a study asks for."""
