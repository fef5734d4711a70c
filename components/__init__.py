"""KFP components. Each body calls one stage function, so the image needs only the installed package."""

from kfp import dsl

# A placeholder: each pipeline takes its images as parameters.
stage = dsl.component(base_image="flexjudge", install_kfp_package=False)
